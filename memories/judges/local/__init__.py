"""The judge that needs no key: small models that ship with the package."""

from memories.judges.local.judge import LocalJudge

__all__ = ["LocalJudge"]
