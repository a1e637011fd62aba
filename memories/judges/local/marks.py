"""What the reader's model says of each piece: the columns of its output."""

from enum import IntEnum


class Role(IntEnum):
    """The first columns, which sum to one."""

    NONE = 0
    CLAIM = 1
    FORGET = 2
    PRIVATE = 3
    BORROWED = 4
    SECRET = 5


class Sort(IntEnum):
    """The next columns, which sum to one too. They mean something only in a claim."""

    FACT = 0
    EVENT = 1
    RULE_FOR_EVERY_REPLY = 2
    RULE = 3
    SAFETY = 4
    DATED_SAFETY = 5


ROLES = slice(0, len(Role))
SORTS = slice(ROLES.stop, ROLES.stop + len(Sort))
# Each of the last columns is a probability of its own.
# An edge is where a span starts, or has just ended.
EDGE, NEEDS_LEAD_IN, IS_LEAD_IN, LEAD_IN_EDGE = range(SORTS.stop, SORTS.stop + 4)
COLUMNS = LEAD_IN_EDGE + 1
