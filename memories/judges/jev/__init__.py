"""The remote judge: TypeSafe's Jev, or any server that speaks the System One protocol."""

from memories.judges.jev.endpoint import credential_variable
from memories.judges.jev.judge import AnswerCache, JevJudge

__all__ = ["AnswerCache", "JevJudge", "credential_variable"]
