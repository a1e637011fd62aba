"""A pair of texts, laid out as the quick relation model takes it."""

from memories.pieces import END, START, split_pieces

# The columns of both relation models' output. They sum to one.
LABELS = ("supersedes", "restates", "coexists", "partly")
PIECES_OF_A_TEXT = 64
SEGMENTS = 4


def lay_out_pair(old: str, new: str) -> tuple[list[int], list[int]]:
    """Ids and segments. A segment also says whether the other text has that piece, which a small model
    is slow to learn by itself."""
    first, second = (split_pieces(text).ids[:PIECES_OF_A_TEXT] for text in (new, old))
    shared = set(first) & set(second)
    segments = [
        0,
        *(2 * (id_ in shared) for id_ in first),
        0,
        *(1 + 2 * (id_ in shared) for id_ in second),
        1,
    ]
    return [START, *first, END, *second, END], segments
