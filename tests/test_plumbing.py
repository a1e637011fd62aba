"""The shortcuts that stand in for the ORM, and the names in stored job rows."""

from datetime import UTC, datetime
from importlib import import_module

import pytest
from django.db import transaction
from django.forms import model_to_dict
from django.utils.module_loading import import_string

from memories import services
from memories.models import ApiKey, Memory, Owner, lookups
from memories.models.fields import digest, ordered_uuid
from memories.models.prepared import write_rows
from memories.services.base import jobs

TEXT = "Ilse's café opens at 7 %s."
WHEN = datetime(2031, 5, 6, 7, 8, 9, 123456, tzinfo=UTC)


def plain(rows):
    return [(row.pk, model_to_dict(row)) if hasattr(row, "_meta") else tuple(row) for row in rows]


@pytest.fixture
def owner(agent, access):
    labels = {"tags": ["a"], "metadata": {"n": 1.5}, "expires_at": WHEN}
    for user_id in ("noor", "ilse"):
        services.remember(access, TEXT, user_id=user_id, key="hours", force=True, **labels)
        services.forget(access, services.remember(access, "Gone.", user_id=user_id, force=True).memory.id)
    return Owner.objects.get(user_id="ilse")


def test_prepared_queries_return_what_the_orm_does(owner):
    calls = {
        lookups.working_key: [ApiKey.objects.get().hashed],
        lookups.owners_named: [owner.space_id, ["ilse", "nobody"]],
        lookups.locked_owner: [owner.space_id, "ilse"],
        lookups.facts_with_digests: [owner.pk, [digest(TEXT), digest("Gone.")]],
        lookups.key_holders: [owner.pk, ["hours"]],
        lookups.facts_changed_since: [owner.pk, 0],
        lookups.facts_forgotten_since: [owner.pk, 0],
    }
    with transaction.atomic():
        for query, arguments in calls.items():
            assert plain(query(*arguments)) == plain(query.__wrapped__(*arguments)) != [], query.__name__
    assert lookups.key_holders(owner.pk, []) == []


def test_written_rows_read_back_through_the_orm(owner):
    stored, copy = owner.memories.get(), owner.memories.get()
    copy.id, copy.key, stored.tags = ordered_uuid(), "other", ["é"]

    write_rows([stored, copy], or_update=("tags",))

    assert plain(Memory.objects.filter(owner=owner).order_by("key")) == plain([stored, copy])


def test_ids_made_together_sort_in_the_order_they_were_made():
    ids = [ordered_uuid() for _ in range(5_000)]
    assert ids == sorted(set(ids))


def test_every_job_name_that_a_release_stored_has_a_handler():
    released = import_module("memories.migrations.0002_job_names").NAMES.values()
    assert set(released) <= jobs.HANDLERS.keys()
    for name, path in jobs.HANDLERS.items():
        assert jobs.name_of(import_string(path)) == name
