"""MLflow's dashboard, served from this process: one copy of MLflow, and no child to outlive it."""

import logging
import socket

from keysieve.core.errors import KeysieveError
from keysieve.tracking.environment import quiet_mlflow
from keysieve.tracking.internals import dashboard_app
from keysieve.tracking.store import LocalStore

HOST = "127.0.0.1"


def listen(port: int) -> socket.socket:
    """Claim a port on loopback; 0 takes any free one."""
    try:
        return socket.create_server((HOST, port))
    except (OSError, OverflowError) as error:
        raise KeysieveError(
            f"Can't listen on {HOST}:{port} ({error}). Choose another with --port."
        ) from error


def serve(store: LocalStore, listener: socket.socket) -> None:
    """Serve `store` until Ctrl-C or SIGTERM."""
    with quiet_mlflow():
        import uvicorn

        app = dashboard_app(store.uri, store.artifacts_uri)
        # Opening any artifact logs an error here, for a shortcut that local files lack.
        logging.getLogger("mlflow.server.handlers").setLevel(logging.CRITICAL)
        config = uvicorn.Config(app, log_level="error", timeout_graceful_shutdown=2)
        uvicorn.Server(config).run([listener])
