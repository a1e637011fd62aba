"""Django's PostgreSQL backend, with a pool that tells a busy database from one that is down."""

import time
from typing import Any

from django.db.backends.postgresql import base
from psycopg_pool import PoolTimeout

WAIT_WHEN_BUSY_SECONDS = 30
LOOK_AGAIN_SECONDS = 1.5


class DatabaseWrapper(base.DatabaseWrapper):
    def use_pool(self, size: int) -> None:
        """Have all threads share `size` connections. A command has one thread, and needs no pool."""
        self.settings_dict["CONN_MAX_AGE"] = 0
        self.settings_dict["OPTIONS"]["pool"] = {
            "min_size": 1,
            "max_size": size,
            "timeout": LOOK_AGAIN_SECONDS,
            "max_idle": 60,
            # The pool would back off for minutes. Once it gives up, the next request tries at once.
            "reconnect_timeout": LOOK_AGAIN_SECONDS,
        }

    def get_new_connection(self, conn_params: dict[str, Any]) -> Any:
        deadline, failures = time.monotonic() + WAIT_WHEN_BUSY_SECONDS, self._failed_connections()
        while True:
            try:
                return super().get_new_connection(conn_params)
            except PoolTimeout:
                if self._failed_connections() > failures or time.monotonic() > deadline:
                    raise
                # After a restart every idle connection is dead, and the pool would find them one by one.
                self.pool.check()

    def chunked_cursor(self) -> Any:
        """Behind PgBouncer, a cursor on the server can be found again only within its transaction."""
        return super().chunked_cursor() if self.in_atomic_block else self.cursor()

    def _failed_connections(self) -> int:
        return self.pool.get_stats().get("connections_errors", 0) if self.pool else 0
