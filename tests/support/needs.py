import os

import pytest


def require(found, what):
    """Return `found`. Without it, skip the test, or fail it in CI, where everything is installed."""
    if not found:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"needs {what}")
    return found
