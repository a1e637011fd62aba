from ._conversations import ConversationCalls
from ._facts import FactCalls
from ._transport import AsyncTransport, SyncTransport


class JevMemory(SyncTransport, FactCalls, ConversationCalls):
    """A client for a jevmemory server. Threads may share one."""


class AsyncJevMemory(AsyncTransport, FactCalls, ConversationCalls):
    """`JevMemory` for asyncio: await its methods, and read its iterators with `async for`."""
