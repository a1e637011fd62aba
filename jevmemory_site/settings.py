"""Wires up the `memories` app from the environment. See docs/configuration.md."""

import os
from pathlib import Path
from typing import Any

import dj_database_url

from jevmemory_site.home import data_folder, secret_key
from memories import limits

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
    "django.middleware.security.SecurityMiddleware",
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
DATABASES = {"default": _database | {"CONN_MAX_AGE": None, "CONN_HEALTH_CHECKS": True}}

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
    "handlers": {"stderr": {"class": "logging.StreamHandler"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {"django.request": {"level": "ERROR"}},
}
