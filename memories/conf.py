"""Deployment settings: `JEVMEMORY_<NAME>` in Django's settings, else in the environment, else the default."""

import os
from dataclasses import fields
from functools import cache
from typing import Annotated, Literal

from django.conf import settings
from pydantic import Field, NonNegativeInt, PositiveInt, ValidationError
from pydantic.dataclasses import dataclass

from memories.errors import ConfigError


@dataclass(frozen=True)
class Config:
    judge: Literal["local", "jev"] = "local"
    embedding_model: str = ""
    questions_per_call: PositiveInt = 50
    retries: NonNegativeInt = 2
    token_estimator: str = "memories.tokens.estimate_tokens"
    index_cache_mb: PositiveInt = 256
    llm_url: str = ""
    llm_model: str = ""
    llm_api_key: str = ""
    summary_model: str = ""
    mem0_recall: bool = False
    mem0_space: str = "default"
    public_url: Annotated[str, Field(pattern="^(https?://.+)?$")] = ""
    oidc_issuer: str = ""
    oidc_client_id: str = ""
    oidc_client_secret: str = ""


@cache
def config() -> Config:
    given = {}
    for field in fields(Config):
        name = f"JEVMEMORY_{field.name.upper()}"
        value = getattr(settings, name, os.environ.get(name, ""))
        if value != "":
            given[field.name] = value
    try:
        return Config(**given)  # type: ignore[arg-type]
    except ValidationError as error:
        fault = error.errors()[0]
        raise ConfigError(f"JEVMEMORY_{str(fault['loc'][0]).upper()}: {fault['msg']}.") from None
