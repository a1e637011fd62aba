"""The models and judges of this process, each loaded once."""

import os
from functools import cache

from django.utils.module_loading import import_string

from memories.conf import config
from memories.encoder import Encoder, load_encoder
from memories.errors import ConfigError
from memories.judges.base import Judge, Pair
from memories.judges.local.judge import LocalJudge
from memories.services.base.shared_cache import JudgeAnswers
from memories.services.base.waiting import RemoteJudge
from memories.tokens import TokenEstimator


@cache
def get_encoder() -> Encoder:
    return load_encoder(config().embedding_model)


@cache
def get_local_judge() -> Judge:
    return LocalJudge()


@cache
def get_judge() -> Judge:
    if config().judge == "local":
        return get_local_judge()
    # Imported here so that the default judge doesn't pay for an HTTP client.
    from memories.judges.jev import JevJudge

    options = {"questions_per_call": config().questions_per_call, "retries": config().retries}
    return RemoteJudge(JevJudge.from_environment(os.environ, **options, cache=JudgeAnswers()))


def load_models() -> None:
    """Spare a server's first requests the wait."""
    get_encoder()
    if config().judge == "local":
        get_judge().assess(["I like tea."], [Pair("I like tea.", "I keep bees.")])


@cache
def get_estimator() -> TokenEstimator:
    try:
        return import_string(config().token_estimator)
    except ImportError as error:
        raise ConfigError(f"JEVMEMORY_TOKEN_ESTIMATOR: {error}") from None
