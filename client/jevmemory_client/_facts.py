"""The calls on facts."""

from collections.abc import Iterable
from typing import Any, Unpack

from ._calls import Calls, into, nothing
from ._endpoint import paged, single
from ._protocol import Call, segment
from .options import (
    CompactOptions,
    ListOptions,
    MemoryChanges,
    NewMemory,
    RememberOptions,
    SelectOptions,
    State,
    UserOption,
)
from .results import (
    BatchResult,
    CompactResult,
    Erased,
    Identity,
    Memory,
    Page,
    Profile,
    RememberResult,
    SelectResult,
)


def _path(memory_id: str) -> str:
    return f"/memories/{segment(memory_id)}"


class FactCalls(Calls):
    @single
    def remember(self, text: str, **options: Unpack[RememberOptions]) -> Call[RememberResult]:
        """Offer a fact to the write gate. `outcome` and `reason` say what became of it."""
        return Call("POST", "/memories", into(RememberResult), body=self._fields(options, text=text))

    @single
    def remember_many(self, items: Iterable[NewMemory]) -> Call[BatchResult]:
        """Offer up to 1,000 facts at once. If one is invalid, none is stored."""
        body = {"items": [self._fields(item) for item in items]}
        return Call("POST", "/memories/batch", into(BatchResult), body=body)

    @single
    def select(self, state: State, **options: Unpack[SelectOptions]) -> Call[SelectResult]:
        """The pins, and the facts most relevant to `state` that fit the budget."""
        return Call("POST", "/select", into(SelectResult), body=self._fields(options, state=state))

    @single
    def select_system_prompt(self, state: State, **options: Unpack[SelectOptions]) -> Call[str]:
        """What `select` picks, as a block for a system prompt. Empty when it picks nothing."""
        return Call("POST", "/select", lambda body: body["prompt"], body=self._fields(options, state=state))

    @single
    def compact(self, state: State | None = None, **options: Unpack[CompactOptions]) -> Call[CompactResult]:
        """Evict facts that are stale, superseded or expired."""
        body = self._fields({**options, "state": state})
        return Call("POST", "/compact", into(CompactResult), body=body, repeatable=False)

    @paged
    def list(self, **options: Unpack[ListOptions]) -> Call[Page[Memory]]:
        """Every matching fact, oldest first, fetched a page at a time."""
        return self._listing("/memories", Memory, options)

    @single
    def list_page(self, **options: Unpack[ListOptions]) -> Call[Page[Memory]]:
        """One page of `list`, with the cursor for the next."""
        return self._listing("/memories", Memory, options)

    @single
    def get(self, memory_id: str) -> Call[Memory]:
        return Call("GET", _path(memory_id), into(Memory))

    @single
    def update(self, memory_id: str, **changes: Unpack[MemoryChanges]) -> Call[Memory]:
        """Change anything but the text. `expires_at=None` removes an expiry."""
        return Call("PATCH", _path(memory_id), into(Memory), body=changes)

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
        return Call("DELETE", _path(memory_id), nothing, repeatable=False)

    @single
    def erase(self, user_id: str) -> Call[Erased]:
        """Delete all of a user's facts and conversations for good, and count them."""
        return Call("POST", "/erase", into(Erased), body={"user_id": user_id}, repeatable=False)

    @single
    def profile(self, **options: Unpack[UserOption]) -> Call[Profile]:
        """The user's keyed facts and pins."""
        return Call("GET", "/profile", into(Profile), self._fields(options))

    @single
    def stats(self) -> Call[dict[str, Any]]:
        """Counts of the facts and conversations that the key can see."""
        return Call("GET", "/stats", dict)

    @single
    def whoami(self) -> Call[Identity]:
        """The key's space, the user it is bound to, and whether it may write."""
        return Call("GET", "/whoami", into(Identity))
