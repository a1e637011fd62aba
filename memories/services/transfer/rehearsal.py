"""A preview is the import itself, run on a private copy of its users' rows. So the two cannot disagree.

A transaction that is rolled back would do as well, but would keep every other writer waiting.
"""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any

from django.apps import apps
from django.db import DEFAULT_DB_ALIAS, connections
from django.db.backends.sqlite3.base import DatabaseWrapper
from django.db.models import QuerySet

from memories.models import Correction, Features, Memory, Owner, Review, Space, Status, Tombstone, Verdict
from memories.models.chunks import in_chunks
from memories.models.conversations import Conversation, Message
from memories.models.prepared import write_rows

ROWS_PER_PAGE = 500
# Without a path, SQLite makes a file that has no name and is gone when its connection or its process ends.
NAMELESS = {"ENGINE": "django.db.backends.sqlite3", "NAME": "file:"}


class ScratchDatabase(DatabaseWrapper):
    def __init__(self) -> None:
        super().__init__(connections.configure_settings({DEFAULT_DB_ALIAS: dict(NAMELESS)})[DEFAULT_DB_ALIAS])
        # Indexes of its rows must never be found by a request for the real ones.
        self.private_caches: dict[Any, Any] = {}

    @contextmanager
    def as_default(self) -> Iterator[None]:
        """Make this the default database, for this thread only."""
        real = connections[DEFAULT_DB_ALIAS]
        connections[DEFAULT_DB_ALIAS] = self
        try:
            yield
        finally:
            connections[DEFAULT_DB_ALIAS] = real


def rehearsed(steps: Iterator[int], space: Space, chats_by_user: dict[str, set[str]]) -> Iterator[int]:
    """Take each step on a copy of these users' facts and these conversations. Between steps, all is real."""
    scratch = ScratchDatabase()
    try:
        with scratch.as_default():
            with scratch.schema_editor() as editor:
                for model in apps.get_app_config("memories").get_models():
                    editor.create_model(model)
            scratch.disable_constraint_checking()  # a part of the rows may refer to the rest
        for rows in _rows_to_copy(space, chats_by_user):
            pending = rows.iterator(ROWS_PER_PAGE)
            while page := list(islice(pending, ROWS_PER_PAGE)):
                with scratch.as_default():
                    write_rows(page, or_update=(page[0]._meta.pk.column,))
        while True:
            with scratch.as_default():
                count = next(steps, None)
            if count is None:
                return
            yield count
    finally:
        scratch.close()


def _rows_to_copy(space: Space, chats_by_user: dict[str, set[str]]) -> Iterator[QuerySet[Any]]:
    """All that the write gate and the history read."""
    yield Space.objects.filter(pk=space.pk)
    corrections = Correction.objects.filter(space=space)
    yield corrections
    yield Memory.objects.filter(pk__in=corrections.values("memory"))
    yield Owner.objects.filter(pk__in=corrections.values("memory__owner"))
    for user_ids in in_chunks(chats_by_user):
        owners = Owner.objects.filter(space=space, user_id__in=user_ids)
        yield owners
        for owner in owners:
            yield from _rows_of(owner, chats_by_user[owner.user_id])


def _rows_of(owner: Owner, conversation_ids: Collection[str]) -> Iterator[QuerySet[Any]]:
    for model in (Memory, Verdict, Tombstone, Conversation):
        yield model.objects.filter(owner=owner)
    yield Features.objects.filter(memory__owner=owner, memory__status=Status.ACTIVE)
    yield Review.objects.filter(memory__owner=owner)
    for ids in in_chunks(conversation_ids):
        yield Message.objects.filter(conversation__owner=owner, conversation__public_id__in=ids)
