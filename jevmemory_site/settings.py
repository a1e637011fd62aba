"""Wires up the `memories` app from the environment. See docs/configuration.md."""

import gc
import os
import sys
from pathlib import Path
from typing import Any

import dj_database_url
import orjson
from pydantic import PositiveInt, TypeAdapter, ValidationError

from jevmemory_site.home import data_folder, secret_key
from memories import limits


def _setting(name: str, kind: Any, default: Any) -> Any:
    try:
        return TypeAdapter(kind).validate_python(os.environ.get(f"JEVMEMORY_{name}") or default)
    except ValidationError as error:
        sys.exit(f"JEVMEMORY_{name}: {error.errors()[0]['msg']}.")


# Loading an index makes a million objects that all stay, and by default Python rescans them as they come.
gc.set_threshold(50_000)

HOME = data_folder()
SECRET_KEY = os.environ.get("JEVMEMORY_SECRET_KEY") or secret_key(HOME)
ALLOWED_HOSTS = [
    *("localhost", "127.0.0.1", "[::1]"),
    *os.environ.get("JEVMEMORY_ALLOWED_HOSTS", "").replace(",", " ").split(),
]

INSTALLED_APPS = [
    "jevmemory_site",
    "memories",
    "ninja",
    "django_htmx",
    "django.contrib.admin",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
]
MIDDLEWARE = [
    "jevmemory_site.middleware.observed",
    "django.middleware.security.SecurityMiddleware",
    "jevmemory_site.middleware.api_shortcut",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
]
ROOT_URLCONF = "jevmemory_site.urls"
DATA_UPLOAD_MAX_MEMORY_SIZE = limits.REQUEST_BYTES
TIME_ZONE = "UTC"
USE_I18N = False

if _setting("TLS_PROXY", bool, False):
    MIDDLEWARE.append("jevmemory_site.middleware.address_from_proxy")
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_SSL_REDIRECT = SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = True
    SECURE_REDIRECT_EXEMPT = ["^healthz$"]
    SECURE_HSTS_SECONDS = 365 * 24 * 3600
    SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = True

_database: dict[str, Any] = {"ENGINE": "django.db.backends.sqlite3", "NAME": HOME / "jevmemory.sqlite3"}
if _url := os.environ.get("DATABASE_URL"):
    _database = dict(dj_database_url.parse(_url))
if _database["ENGINE"].endswith("sqlite3"):
    _database["OPTIONS"] = {
        # Django's default mode fails a transaction that reads and then writes beside another.
        "transaction_mode": "IMMEDIATE",
        "timeout": 30,
        "init_command": "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL",
    }
    _database["TEST"] = {"NAME": HOME / "test.sqlite3"}
elif _database["ENGINE"].endswith("postgresql"):
    _database["ENGINE"] = "jevmemory_site.postgresql"
    # Without these, a server that has gone silent holds a request for a quarter of an hour.
    _database["OPTIONS"] = {"connect_timeout": 5, "tcp_user_timeout": 30_000, **_database.get("OPTIONS", {})}
DATABASE_CONNECTIONS = _setting("DATABASE_CONNECTIONS", PositiveInt, 16)
DATABASES = {"default": _database | {"CONN_MAX_AGE": None, "CONN_HEALTH_CHECKS": True}}


def redis_caches(url: str, prefix: str) -> dict[str, Any]:
    # Django's default serializer, pickle, would let whoever can write to Redis run code here.
    options = {"serializer": orjson, "socket_connect_timeout": 0.5, "socket_timeout": 0.5}
    backend = "django.core.cache.backends.redis.RedisCache"
    return {"default": {"BACKEND": backend, "LOCATION": [url], "KEY_PREFIX": prefix, "OPTIONS": options}}


if _redis_url := os.environ.get("REDIS_URL"):
    CACHES = redis_caches(_redis_url, os.environ.get("JEVMEMORY_REDIS_PREFIX") or "jevmemory")

# A checkout keeps these at the top level. A wheel has them inside the app.
_root = Path(__file__).resolve().parent.parent
_in_checkout = (_root / "manage.py").exists()
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [_root / "templates"] if _in_checkout else [],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]
STATIC_URL = "/static/"
STATICFILES_DIRS = [_root / "static"] if _in_checkout else []
WHITENOISE_USE_FINDERS = True

LOGIN_URL = "memories:login"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator"},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"json": {"()": "jevmemory_site.logs.JsonFormatter"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "json"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        # Django's own handlers would mail out, or print, whole requests.
        "django": {"handlers": [], "level": "WARNING"},
        "django.request": {"level": "ERROR"},
        "jevmemory_site.requests": {"level": "INFO" if _setting("LOG_REQUESTS", bool, True) else "WARNING"},
    },
}
