"""The chat model that this deployment names."""

import os
from typing import TYPE_CHECKING

from memories.conf import config
from memories.errors import ConfigError, InvalidInput

if TYPE_CHECKING:
    from memories.llm import ChatModel

CONFIGURED = "default"
# Each provider's base URL, and the variable that holds its key.
PROVIDERS = {
    "openai": ("https://api.openai.com/v1", "OPENAI_API_KEY"),
    "openrouter": ("https://openrouter.ai/api/v1", "OPENROUTER_API_KEY"),
    "ollama": ("http://127.0.0.1:11434/v1", ""),
    "llamacpp": ("http://127.0.0.1:8080/v1", ""),
}


def configured_model(name: str | None = None) -> "ChatModel":
    # Imported here so that a deployment without a model doesn't pay for an HTTP client.
    from memories.llm import ChatModel

    if not config().llm_url:
        raise ConfigError(
            "No chat model is configured. Set JEVMEMORY_LLM_URL to an OpenAI-compatible base URL ending in "
            "/v1, JEVMEMORY_LLM_MODEL to the model's name and, if it needs one, JEVMEMORY_LLM_API_KEY."
        )
    return ChatModel(config().llm_url, name or config().llm_model, config().llm_api_key)


def model_from(provider: str, name: str | None) -> "ChatModel":
    """For a person at the terminal. Each key goes only to its own provider, and none to a bare URL."""
    from memories.llm import ChatModel

    if provider == CONFIGURED:
        return configured_model(name)
    if provider.startswith(("http://", "https://")):
        return ChatModel(provider, name or "")
    if provider not in PROVIDERS:
        raise InvalidInput(f"provider: must be {CONFIGURED}, {', '.join(PROVIDERS)} or a URL ending in /v1.")
    url, variable = PROVIDERS[provider]
    if variable and not os.environ.get(variable):
        raise ConfigError(f"Set {variable} to use {provider}.")
    return ChatModel(url, name or "", os.environ.get(variable, ""))
