"""The chat model that this deployment names."""

from typing import TYPE_CHECKING

from memories.conf import config
from memories.errors import ConfigError

if TYPE_CHECKING:
    from memories.llm import ChatModel


def configured_model(name: str | None = None) -> "ChatModel":
    # Imported here so that a deployment without a model doesn't pay for an HTTP client.
    from memories.llm import ChatModel

    if not config().llm_url:
        raise ConfigError(
            "No chat model is configured. Set JEVMEMORY_LLM_URL to an OpenAI-compatible base URL ending in "
            "/v1, JEVMEMORY_LLM_MODEL to the model's name and, if it needs one, JEVMEMORY_LLM_API_KEY."
        )
    return ChatModel(config().llm_url, name or config().llm_model, config().llm_api_key)
