"""Imported once by the fork server of the fault tests, so that its children start at once.

As a script, it is such a server for the guides' commands, which `test_docs.CLIENT` sends to it.
"""

import json
import os
import resource
import socket
import sys
import traceback

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ["MLFLOW_MODEL_CATALOG_URI"] = ""

import mlflow.store.tracking.sqlalchemy_store  # noqa: F401
import numba  # noqa: F401
import scipy.sparse  # noqa: F401
import sklearn.neural_network  # noqa: F401

import keysieve.cli.reporting
import keysieve.experiments.sweep  # noqa: F401
from keysieve.cli import main


def command(arguments, file_limit):
    if file_limit is not None:
        sys.dont_write_bytecode = True  # Python would leave a cut file that it can't import.
        resource.setrlimit(resource.RLIMIT_FSIZE, (file_limit, file_limit))
    sys.exit(main(arguments))


def serve(listener):
    """Run each client's command in a child that has the client's folder, variables and streams."""
    while True:
        connection = listener.accept()[0]
        message, streams, *_ = socket.recv_fds(connection, 1 << 20, 3)
        if not (child := os.fork()):
            arguments, folder, environment = json.loads(message)
            for number, stream in enumerate(streams):
                os.dup2(stream, number)
            os.chdir(folder)
            os.environ.update(environment)
            sys.path.insert(0, environment["PYTHONPATH"])
            status = 1
            try:
                status = main(arguments)
            except BaseException:
                traceback.print_exc()
            sys.stdout.flush()
            os._exit(status)
        connection.send(b"%d" % os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
        for stream in streams:
            os.close(stream)
        connection.close()


if __name__ == "__main__":
    serve(socket.socket(fileno=int(sys.argv[1])))
