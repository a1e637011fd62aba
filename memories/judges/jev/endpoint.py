"""Where Jev is, and which credential goes there."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from pydantic import HttpUrl, ValidationError

from memories.errors import ConfigError

GATEWAY_URL, GATEWAY_MODEL = "https://ai-gateway.vercel.sh/typesafe", "typesafe-ai/jev"
TYPESAFE_URL, TYPESAFE_MODEL = "https://api.typesafe.ai", "jev-1.14.0"
CREDENTIAL_VARIABLES = ("AI_GATEWAY_API_KEY", "VERCEL_OIDC_TOKEN", "TYPESAFE_API_KEY")


@dataclass(frozen=True)
class Endpoint:
    url: str
    model: str
    variable: str
    credential: str = field(repr=False)

    @classmethod
    def from_environment(cls, environ: Mapping[str, str]) -> "Endpoint":
        variable, base_url = _credential_and_url(environ)
        credential = environ[variable].strip()
        if not re.fullmatch(r"[!-~]+", credential):
            raise ConfigError(f"{variable} holds a space or a character that a credential cannot have.")
        default_model = GATEWAY_MODEL if _same_server(base_url, GATEWAY_URL) else TYPESAFE_MODEL
        model = environ.get("JEVMEMORY_JEV_MODEL", "").strip() or default_model
        return cls(f"{base_url}/v1/systemone", model, variable, credential)


def credential_variable(environ: Mapping[str, str]) -> str | None:
    """The name of the variable whose credential would be used."""
    with suppress(ConfigError):
        return _credential_and_url(environ)[0]
    return None


def _credential_and_url(environ: Mapping[str, str]) -> tuple[str, str]:
    present = [name for name in CREDENTIAL_VARIABLES if environ.get(name, "").strip()]
    if not present:
        raise ConfigError(
            "The Jev judge needs a credential. Set AI_GATEWAY_API_KEY or VERCEL_OIDC_TOKEN for the "
            "Vercel AI Gateway, or TYPESAFE_API_KEY for TypeSafe. JEVMEMORY_JUDGE=local needs none."
        )
    chosen_url = _base_url(environ, "JEVMEMORY_JEV_URL")
    for variable in present:
        own_url = _url_of_credential(variable, environ, chosen_url)
        if chosen_url is None or _same_server(chosen_url, own_url):
            return variable, chosen_url or own_url
    raise ConfigError(
        f"JEVMEMORY_JEV_URL names another server than the one that {' or '.join(present)} is for. The Vercel "
        "AI Gateway takes AI_GATEWAY_API_KEY or VERCEL_OIDC_TOKEN. Any other server takes TYPESAFE_API_KEY, "
        "unless TYPESAFE_BASE_URL ties that key to a different one."
    )


def _url_of_credential(variable: str, environ: Mapping[str, str], chosen_url: str | None) -> str:
    if variable != "TYPESAFE_API_KEY":
        return GATEWAY_URL
    # TypeSafe's SDK sends this key to TYPESAFE_BASE_URL, so with that set it may be another company's key.
    if sdk_url := _base_url(environ, "TYPESAFE_BASE_URL"):
        return sdk_url
    return chosen_url if chosen_url and not _same_server(chosen_url, GATEWAY_URL) else TYPESAFE_URL


def _same_server(first: str, second: str) -> bool:
    return len({(url.scheme, url.host, url.port) for url in map(HttpUrl, (first, second))}) == 1


def _base_url(environ: Mapping[str, str], variable: str) -> str | None:
    if not (value := environ.get(variable, "").strip()):
        return None
    with suppress(ValidationError):
        url = HttpUrl(value)
        if (url.username, url.password, url.query, url.fragment) == (None,) * 4:
            return str(url).rstrip("/")
    raise ConfigError(f"{variable} must be an http or https base URL, with no login or query.")
