"""The embedded store: an SQLite file and a folder of artifacts inside the output folder."""

import tempfile
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from keysieve.core.files import atomically
from keysieve.storage.cache import kept_for_user
from keysieve.tracking.internals import create_database, place_default_experiment, route

_ARTIFACTS = "mlflow-artifacts"


@dataclass(frozen=True)
class LocalStore:
    """The store of the output folder at the absolute path `output`."""

    output: Path

    @property
    def database(self) -> Path:
        return self.output / "mlflow.db"

    @property
    def uri(self) -> str:
        return _sqlite_uri(self.database)

    @property
    def artifacts_uri(self) -> str:
        return (self.output / _ARTIFACTS).as_uri()

    def create(self) -> None:
        """Copy an empty database into place. Making one takes seconds, and can't be resumed."""
        empty = kept_for_user("mlflow", version("mlflow"), _empty_database)
        # SQLite would replay a deleted database's journal into the new one.
        self.database.with_name("mlflow.db-journal").unlink(missing_ok=True)
        with atomically(self.database) as partial:
            partial.write_bytes(empty)
            place_default_experiment(partial, self.artifacts_uri)

    def routes(self) -> dict[str, str]:
        """The dashboard's page for each experiment, the newest last."""
        from mlflow import MlflowClient

        found = MlflowClient(self.uri).search_experiments(order_by=["creation_time"])
        return {e.name: route(e.experiment_id) for e in found if e.name != "Default"}


def _empty_database() -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        draft = LocalStore(Path(folder))
        create_database(draft.uri, draft.artifacts_uri)
        return draft.database.read_bytes()


def _sqlite_uri(path: Path) -> str:
    # Only what must be is quoted: older versions of MLflow make a folder of the quoted name.
    return "sqlite:///" + str(path).replace("%", "%25").replace("?", "%3F")
