"""Job handlers for the tests, which a server's workers import by name."""

from django.db import connection

from memories.errors import LLMUnavailable


def note_run(job):
    with connection.cursor() as cursor:
        cursor.execute("INSERT INTO runs VALUES (%s)", [job.pk])


def succeed(job):
    return job.attempts


def fail(job):
    raise LLMUnavailable("It is down.")
