"""The site's settings, kept away from the developer's own data and services."""

import atexit
import os
import shutil
import tempfile

for name in [*os.environ]:
    if name.startswith(("JEVMEMORY_", "AI_GATEWAY_", "VERCEL_OIDC_", "TYPESAFE_", "MEM0_")):
        del os.environ[name]
os.environ |= {
    "JEVMEMORY_HOME": tempfile.mkdtemp(prefix="jevmemory-tests-"),
    "DATABASE_URL": os.environ.get("TEST_DATABASE_URL", ""),
    "REDIS_URL": "",
    "OPENBLAS_NUM_THREADS": "1",
    # Playwright runs an event loop in the thread that the tests query from.
    "DJANGO_ALLOW_ASYNC_UNSAFE": "true",
}
atexit.register(shutil.rmtree, os.environ["JEVMEMORY_HOME"], ignore_errors=True)

from jevmemory_site.settings import *  # noqa: E402, F403

PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
if DATABASES["default"]["ENGINE"].endswith("sqlite3"):  # noqa: F405
    DATABASES["default"]["OPTIONS"]["init_command"] += "; PRAGMA synchronous = OFF"  # noqa: F405
