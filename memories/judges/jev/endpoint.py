"""Where Jev is, and which credential goes there."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from pydantic import HttpUrl, ValidationError

from memories.errors import ConfigError


class Provider(NamedTuple):
    base_url: str
    model: str


GATEWAY = Provider("https://ai-gateway.vercel.sh/typesafe", "typesafe-ai/jev")
TYPESAFE = Provider("https://api.typesafe.ai", "jev-1.14.0")
PROVIDERS = {"AI_GATEWAY_API_KEY": GATEWAY, "VERCEL_OIDC_TOKEN": GATEWAY, "TYPESAFE_API_KEY": TYPESAFE}


@dataclass(frozen=True)
class Endpoint:
    url: str
    model: str
    variable: str
    credential: str = field(repr=False)

    @classmethod
    def from_environment(cls, environ: Mapping[str, str]) -> "Endpoint":
        variable = credential_variable(environ)
        if variable is None:
            raise ConfigError(
                "The Jev judge needs a credential. Set AI_GATEWAY_API_KEY or VERCEL_OIDC_TOKEN for the "
                "Vercel AI Gateway, or TYPESAFE_API_KEY for TypeSafe. JEVMEMORY_JUDGE=local needs none."
            )
        credential, provider = environ[variable].strip(), PROVIDERS[variable]
        if not re.fullmatch(r"[!-~]+", credential):
            raise ConfigError(f"{variable} holds a space or a character that a credential cannot have.")
        base_url = _checked(_chosen_url(environ) or provider.base_url)
        model = environ.get("JEVMEMORY_JEV_MODEL", "").strip() or provider.model
        return cls(f"{base_url}/v1/systemone", model, variable, credential)


def credential_variable(environ: Mapping[str, str]) -> str | None:
    """The name of the variable whose credential would be used."""
    present = [name for name in PROVIDERS if environ.get(name, "").strip()]
    # A URL that names one provider should not be sent the other's credential.
    for_that_url = [name for name in present if PROVIDERS[name].base_url == _chosen_url(environ)]
    return next(iter(for_that_url or present), None)


def _checked(base_url: str) -> str:
    with suppress(ValidationError):
        url = HttpUrl(base_url)
        if (url.username, url.password, url.query, url.fragment) == (None,) * 4:
            return str(url).rstrip("/")
    raise ConfigError("JEVMEMORY_JEV_URL must be an http or https base URL, with no login or query.")


def _chosen_url(environ: Mapping[str, str]) -> str:
    return environ.get("JEVMEMORY_JEV_URL", "").strip().rstrip("/")
