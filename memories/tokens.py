from collections.abc import Callable

TokenEstimator = Callable[[str], int]


def estimate_tokens(text: str) -> int:
    """A quarter of the UTF-8 bytes, which stays close to real tokenizers outside English too."""
    return (len(text.encode()) + 3) // 4
