"""The tools. Their docstrings and field descriptions are what the model reads."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from importlib.metadata import version
from inspect import getdoc
from typing import Annotated, Any

from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import Tool, ToolAnnotations
from pydantic import Field

from .._calls import given
from ..client import AsyncJevMemory
from ..errors import JevMemoryError, NotFound
from ..results import Memory
from .callers import Caller, Callers, bearer_key

INSTRUCTIONS = (
    "Long-term memory about the current user. Call search_memory before answering anything that may depend "
    "on their preferences, circumstances or past decisions. Call add_memory when they tell you something "
    "that will still matter in a later conversation."
)

Fact = Annotated[str, Field(description='One self-contained fact, such as "Prefers pnpm over npm."')]
Everywhere = Annotated[
    bool,
    Field(
        description="True if the fact is about the user in every project, and not about this project only."
    ),
]
Query = Annotated[str, Field(description="The user's request, or a question about them, in plain words.")]
Budget = Annotated[
    int, Field(ge=1, description="The most tokens the facts may take. Pins are always included.")
]
MemoryId = Annotated[str, Field(description="An id from search_memory, list_memories or add_memory.")]
Pinned = Annotated[bool, Field(description="False removes the pin.")]
PageSize = Annotated[int, Field(ge=1, le=200, description="How many facts to return.")]
Cursor = Annotated[
    str | None, Field(description="The previous page's next_cursor. Leave out for the first page.")
]


class Tools:
    def __init__(self, callers: Callers, scope: str | None) -> None:
        self._callers = callers
        self._scope = scope

    async def add_memory(
        self, text: Fact, context: Context, everywhere: Everywhere = False
    ) -> dict[str, Any]:
        """Save a lasting fact about the user, word for word: a preference, decision, rule or circumstance.

        Save one fact a call. To correct a fact, add the new one; `superseded` lists what it replaced. Small
        talk, passing task state and secrets are refused: `outcome` and `reason` say so, and sending the same
        text again will not help.
        """
        async with self._caller(context) as caller:
            result = await caller.client.remember(text, scope=None if everywhere else self._scope)
        kept = result.memory if result.outcome in ("stored", "duplicate") else None
        return {
            "stored": result.stored,
            "outcome": result.outcome,
            "reason": result.reason,
            "memory": kept and _brief(kept),
            "superseded": [_brief(memory) for memory in result.superseded],
        }

    async def search_memory(
        self, query: Query, context: Context, token_budget: Budget = 800
    ) -> dict[str, Any]:
        """Recall the saved facts that bear on a request, along with pinned facts and standing rules.

        Use it before answering anything that may depend on the user's preferences or history. An empty list
        means that nothing relevant is saved. If `dropped_for_budget` is above 0, a larger budget finds more.
        A fact with `shared_by` belongs to that team or person, and cannot be pinned or forgotten from here.
        """
        async with self._caller(context) as caller:
            result = await caller.client.select(
                query, scope=self._scope, also_from=caller.granted_users or None, token_budget=token_budget
            )
        memories = [
            _brief(memory)
            | ({} if memory.user_id == caller.client.user_id else {"shared_by": memory.user_id})
            for memory in result.memories
        ]
        return {"memories": memories, "dropped_for_budget": len(result.dropped_for_budget)}

    async def list_memories(
        self, context: Context, limit: PageSize = 50, cursor: Cursor = None
    ) -> dict[str, Any]:
        """List the user's saved facts from every project (`scope`), oldest first, a page at a time.

        Use it when they ask what you remember. To find facts on one subject, use search_memory.
        """
        async with self._caller(context) as caller:
            page = await caller.client.list_page(page_size=limit, cursor=cursor or None)
        return {"memories": [_brief(memory) for memory in page.items], "next_cursor": page.next_cursor}

    async def pin_memory(self, id: MemoryId, context: Context, pinned: Pinned = True) -> dict[str, Any]:
        """Pin a fact, so that every search returns it and it is never evicted, or unpin it.

        Pins use up budget on every search: keep them for rules that always apply.
        """
        async with self._caller(context) as caller:
            await _check_owner(caller.client, id)
            return {"memory": _brief(await caller.client.set_pinned(id, pinned))}

    async def forget_memory(self, id: MemoryId, context: Context) -> dict[str, Any]:
        """Delete a fact permanently. This cannot be undone, so use it only when the user asks you to forget.

        For a fact that has merely changed, use add_memory.
        """
        async with self._caller(context) as caller:
            await _check_owner(caller.client, id)
            await caller.client.forget(id)
        return {"forgotten": id}

    @asynccontextmanager
    async def _caller(self, context: Context) -> AsyncIterator[Caller]:
        try:
            # Over HTTP only the caller's key counts, never the one in this process's environment.
            headers = context.headers
            key = None if headers is None else bearer_key(headers.get("authorization", ""))
            yield await self._callers.with_key(key)
        except JevMemoryError as error:
            raise ToolError(f"{error.code}: {error}") from error


class StrictServer(MCPServer):
    """The SDK drops an unknown argument in silence, and the model would believe that it had been used."""

    async def list_tools(self) -> list[Tool]:
        tools = await super().list_tools()
        for tool in tools:
            tool.input_schema["additionalProperties"] = False
        return tools

    async def call_tool(self, name: str, arguments: dict[str, Any], context: Any = None) -> Any:
        # Models often send null for an argument that they mean to leave out.
        sent = {argument: value for argument, value in arguments.items() if value is not None}
        for tool in await self.list_tools():
            known = tool.input_schema["properties"]
            if tool.name == name and (unknown := sorted(sent.keys() - known.keys())):
                raise ToolError(
                    f"INVALID_INPUT: {name} takes {', '.join(known)}, and no {', '.join(unknown)}."
                )
        return await super().call_tool(name, sent, context)


def build_server(callers: Callers, *, scope: str | None = None) -> MCPServer:
    # At INFO, the SDK would log every request.
    server = StrictServer(
        "jevmemory", instructions=INSTRUCTIONS, version=version("jevmemory-client"), log_level="WARNING"
    )
    tools = Tools(callers, scope)
    for tool, title, read_only, destructive in (
        (tools.add_memory, "Save a fact", False, False),
        (tools.search_memory, "Recall facts", True, False),
        (tools.list_memories, "List facts", True, False),
        (tools.pin_memory, "Pin or unpin a fact", False, False),
        (tools.forget_memory, "Forget a fact permanently", False, True),
    ):
        hints = ToolAnnotations(
            read_only_hint=read_only,
            destructive_hint=destructive,
            idempotent_hint=True,
            open_world_hint=False,
        )
        server.add_tool(tool, title=title, description=getdoc(tool), annotations=hints)
    return server


async def _check_owner(client: AsyncJevMemory, memory_id: str) -> None:
    """A key may reach other users' facts by id. To the model, those look like facts that do not exist."""
    with suppress(NotFound):
        if (await client.get(memory_id)).user_id == client.user_id:
            return
    raise NotFound("No fact has this id. Find one with search_memory or list_memories.")


def _brief(memory: Memory) -> dict[str, Any]:
    details = given(
        lead_in=memory.lead_in,
        speaker=memory.speaker,
        scope=memory.scope,
        said_on=str((memory.occurred_at or memory.created_at).date()),
        no_longer_true_since=memory.true_until and str(memory.true_until.date()),
    )
    return {"id": memory.id, "text": memory.text, "pinned": memory.pinned, **details}
