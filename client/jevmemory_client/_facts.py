"""The calls on facts."""

from collections.abc import Callable, Iterable, Sequence
from functools import wraps
from types import EllipsisType
from typing import Any, ParamSpec

from ._calls import LARGEST_PAGE, Calls, given, into, no_result, page_of
from ._endpoint import paged, single
from ._protocol import Call, path_segment
from .options import Kind, Metadata, NewMemory, State, StatusFilter, Time
from .results import (
    BatchResult,
    CompactionStatus,
    CompactResult,
    Erased,
    History,
    Identity,
    Link,
    Memory,
    Page,
    Profile,
    RememberResult,
    SelectResult,
    User,
)

P = ParamSpec("P")


def _path(memory_id: str) -> str:
    return f"/memories/{path_segment(memory_id)}"


def _only_the_prompt(select: Callable[P, Call[SelectResult]]) -> Callable[P, Call[str]]:
    def select_system_prompt(*args: P.args, **kwargs: P.kwargs) -> Call[str]:
        """What `select` picks, as a block for a system prompt. Empty when it picks nothing."""
        call = select(*args, **kwargs)
        return Call(call.method, call.path, lambda body: body["prompt"], body=call.body)

    # Only the signature is copied, for `help` and `inspect`.
    return wraps(select, assigned=())(select_system_prompt)


class FactCalls(Calls):
    @single
    def remember(
        self,
        text: str,
        *,
        user_id: str | None = None,
        scope: str | None = None,
        lead_in: str | None = None,
        speaker: str | None = None,
        kind: Kind | None = None,
        state: State | None = None,
        pin: bool = False,
        force: bool = False,
        key: str | None = None,
        tags: Sequence[str] | None = None,
        metadata: Metadata | None = None,
        source: str | None = None,
        occurred_at: Time | None = None,
        expires_at: Time | None = None,
    ) -> Call[RememberResult]:
        """Offer a fact to the write gate. `outcome` and `reason` say what became of it."""
        body = self._for_user(
            user_id,
            text=text,
            scope=scope,
            lead_in=lead_in,
            speaker=speaker,
            kind=kind,
            state=state,
            pin=pin,
            force=force,
            key=key,
            tags=tags,
            metadata=metadata,
            source=source,
            occurred_at=occurred_at,
            expires_at=expires_at,
        )
        return Call("POST", "/memories", into(RememberResult), body=body)

    @single
    def remember_many(self, items: Iterable[NewMemory]) -> Call[BatchResult]:
        """Offer up to 1,000 facts at once. If one is invalid, none is stored."""
        body = {"items": [self._for_user(**item) for item in items]}
        return Call("POST", "/memories/batch", into(BatchResult), body=body)

    def _select(
        self,
        state: State,
        *,
        user_id: str | None = None,
        scope: str | None = None,
        also_from: Sequence[str] | None = None,
        as_of: Time | None = None,
        token_budget: int | None = None,
        limit: int | None = None,
        min_score: float | None = None,
        tags: Sequence[str] | None = None,
        metadata: Metadata | None = None,
        exhaustive: bool = False,
        max_questions_per_call: int | None = None,
        heading: str | None = None,
    ) -> Call[SelectResult]:
        """The pins, and the facts most relevant to `state` that fit the budget."""
        body = self._for_user(
            user_id,
            state=state,
            scope=scope,
            also_from=also_from,
            as_of=as_of,
            token_budget=token_budget,
            limit=limit,
            min_score=min_score,
            tags=tags,
            metadata=metadata,
            exhaustive=exhaustive,
            max_questions_per_call=max_questions_per_call,
            heading=heading,
        )
        return Call("POST", "/select", into(SelectResult), body=body)

    select = single(_select)
    select_system_prompt = single(_only_the_prompt(_select))

    @single
    def compact(
        self,
        state: State | None = None,
        *,
        user_id: str | None = None,
        scope: str | None = None,
        speaker: str | None = None,
        dry_run: bool = False,
        max_questions_per_call: int | None = None,
    ) -> Call[CompactResult]:
        """Evict facts that are stale, superseded or expired. `scope` and `speaker` are those of `state`."""
        body = self._for_user(
            user_id,
            state=state,
            scope=scope,
            speaker=speaker,
            dry_run=dry_run,
            max_questions_per_call=max_questions_per_call,
        )
        return Call("POST", "/compact", into(CompactResult), body=body, repeatable=False)

    @single
    def start_compaction(
        self,
        state: State | None = None,
        *,
        user_id: str | None = None,
        scope: str | None = None,
        speaker: str | None = None,
        dry_run: bool = False,
        max_questions_per_call: int | None = None,
    ) -> Call[CompactionStatus]:
        """`compact` in the background, for a store of any size. Follow it with `get_compaction`."""
        body = self._for_user(
            user_id,
            state=state,
            scope=scope,
            speaker=speaker,
            dry_run=dry_run,
            max_questions_per_call=max_questions_per_call,
        )
        return Call("POST", "/compactions", into(CompactionStatus), body=body, repeatable=False)

    @single
    def get_compaction(self, compaction_id: str) -> Call[CompactionStatus]:
        return Call("GET", f"/compactions/{path_segment(compaction_id)}", into(CompactionStatus))

    def _list(
        self,
        *,
        user_id: str | None = None,
        scope: str | None = None,
        kind: Kind | None = None,
        status: StatusFilter = "active",
        q: str | None = None,
        tag: str | Sequence[str] | None = None,
        key: str | None = None,
        key_prefix: str | None = None,
        page_size: int = LARGEST_PAGE,
        cursor: str | None = None,
    ) -> Call[Page[Memory]]:
        """The matching facts, oldest first. `list` iterates over every page, and `list_page` returns one."""
        query = self._for_user(
            user_id,
            scope=scope,
            kind=kind,
            status=status,
            q=q,
            tag=tag,
            key=key,
            key_prefix=key_prefix,
            limit=page_size,
            cursor=cursor,
        )
        return Call("GET", "/memories", page_of(Memory), query)

    list = paged(_list)
    list_page = single(_list)

    @single
    def get(self, memory_id: str) -> Call[Memory]:
        return Call("GET", _path(memory_id), into(Memory))

    @single
    def history(self, memory_id: str) -> Call[History]:
        """The fact with its other versions, what it superseded and what superseded it, oldest first."""
        return Call("GET", f"{_path(memory_id)}/history", into(History))

    @single
    def update(
        self,
        memory_id: str,
        *,
        pinned: bool | None = None,
        kind: Kind | None = None,
        tags: Sequence[str] | None = None,
        metadata: Metadata | None = None,
        expires_at: Time | EllipsisType | None = ...,
    ) -> Call[Memory]:
        """Change what is given, and leave the rest. `expires_at=None` removes an expiry."""
        body = given(pinned=pinned, kind=kind, tags=tags, metadata=metadata)
        if expires_at is not ...:
            body["expires_at"] = expires_at
        return Call("PATCH", _path(memory_id), into(Memory), body=body)

    @single
    def set_pinned(self, memory_id: str, pinned: bool = True) -> Call[Memory]:
        """A pinned fact is always selected and never evicted."""
        return Call("PATCH", _path(memory_id), into(Memory), body={"pinned": pinned})

    @single
    def replace(self, memory_id: str, text: str) -> Call[Memory]:
        """Store `text` as a new fact that supersedes this one."""
        return Call(
            "POST", f"{_path(memory_id)}/replace", into(Memory), body={"text": text}, repeatable=False
        )

    @single
    def restore(self, memory_id: str) -> Call[Memory]:
        """Make an evicted or rejected fact active."""
        return Call("POST", f"{_path(memory_id)}/restore", into(Memory), repeatable=False)

    @single
    def forget(self, memory_id: str) -> Call[None]:
        """Delete a fact for good."""
        return Call("DELETE", _path(memory_id), no_result, repeatable=False)

    @single
    def erase(self, user_id: str) -> Call[Erased]:
        """Delete and count all of a user's facts and conversations, and revoke the keys bound to them."""
        return Call("POST", "/erase", into(Erased), body={"user_id": user_id}, repeatable=False)

    @single
    def profile(self, *, user_id: str | None = None, scope: str | None = None) -> Call[Profile]:
        """The user's keyed facts, pins, rules and safety facts."""
        return Call("GET", "/profile", into(Profile), self._for_user(user_id, scope=scope))

    @paged
    def users(self, *, page_size: int = LARGEST_PAGE, cursor: str | None = None) -> Call[Page[User]]:
        """The users that the key can see, with their counts."""
        return Call("GET", "/users", page_of(User), given(limit=page_size, cursor=cursor))

    @single
    def create_link(self, *, user_id: str | None = None) -> Call[Link]:
        """A short-lived link to the page where that person sees and changes their own memory."""
        return Call("POST", "/links", into(Link), body=self._for_user(user_id))

    @single
    def stats(self) -> Call[dict[str, Any]]:
        """Counts of the facts and conversations that the key can see."""
        return Call("GET", "/stats", dict)

    @single
    def whoami(self) -> Call[Identity]:
        """The key's space, the user it is bound to, the users granted to it, and whether it may write."""
        return Call("GET", "/whoami", into(Identity))
