"""The embedded store: an SQLite file and a folder of artifacts inside the output folder."""

import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

from keysieve.core.files import atomically
from keysieve.tracking.internals import create_database, route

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
        """Make an empty database, elsewhere first: MLflow can't resume an interrupted creation."""
        with tempfile.TemporaryDirectory() as folder:
            draft = Path(folder, "mlflow.db")
            create_database(_sqlite_uri(draft), self.artifacts_uri)
            # SQLite would replay a deleted database's journal into the new one.
            self.database.with_name("mlflow.db-journal").unlink(missing_ok=True)
            with atomically(self.database) as partial:
                shutil.copyfile(draft, partial)

    def routes(self) -> dict[str, str]:
        """The dashboard's page for each experiment, the newest last."""
        from mlflow import MlflowClient

        found = MlflowClient(self.uri).search_experiments(order_by=["creation_time"])
        return {e.name: route(e.experiment_id) for e in found if e.name != "Default"}


def _sqlite_uri(path: Path) -> str:
    # Only what must be is quoted: older versions of MLflow make a folder of the quoted name.
    return "sqlite:///" + str(path).replace("%", "%25").replace("?", "%3F")
