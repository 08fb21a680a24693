"""MLflow's dashboard, served from this process: one copy of MLflow, and no child to outlive it."""

import logging
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from keysieve.core.errors import KeysieveError
from keysieve.tracking.environment import quiet_mlflow
from keysieve.tracking.internals import dashboard_app
from keysieve.tracking.store import LocalStore

HOST = "127.0.0.1"
_WATCH_SECONDS = 2


def listen(port: int) -> socket.socket:
    """Claim a port on loopback; 0 takes any free one."""
    try:
        return socket.create_server((HOST, port))
    except (OSError, OverflowError) as error:
        raise KeysieveError(
            f"Can't listen on {HOST}:{port} ({error}). Choose another with --port."
        ) from error


def _watch(store: LocalStore, announce: Callable[[str, str], None]) -> None:
    known: set[str] = set()
    while True:
        with suppress(Exception):  # The store may be locked, or being made again.
            for name, route in store.routes().items():
                if route not in known:
                    known.add(route)
                    announce(name, route)
        time.sleep(_WATCH_SECONDS)


def serve(store: LocalStore, listener: socket.socket, announce: Callable[[str, str], None]) -> None:
    """Serve `store` until Ctrl-C or SIGTERM, and `announce` each experiment and its page once."""
    with quiet_mlflow():
        import uvicorn

        app = dashboard_app(store.uri, store.artifacts_uri)
        # Opening any artifact logs an error here, for a shortcut that local files lack.
        logging.getLogger("mlflow.server.handlers").setLevel(logging.CRITICAL)
        threading.Thread(target=_watch, args=(store, announce), daemon=True).start()
        config = uvicorn.Config(app, log_level="error", timeout_graceful_shutdown=2)
        uvicorn.Server(config).run([listener])
