"""The embedded store: an SQLite file and a folder of artifacts inside the output folder."""

import shutil
import sqlite3
import tempfile
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from keysieve.files import atomically
from keysieve.tracking.view import VIEW_TAG, route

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
        from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

        with tempfile.TemporaryDirectory() as folder:
            draft = Path(folder, "mlflow.db")
            store = SqlAlchemyStore(_sqlite_uri(draft), self.artifacts_uri)  # type: ignore[no-untyped-call]
            store.engine.dispose()
            # SQLite would replay a deleted database's journal into the new one.
            self.database.with_name("mlflow.db-journal").unlink(missing_ok=True)
            with atomically(self.database) as partial:
                shutil.copyfile(draft, partial)

    def follow_move(self) -> None:
        """Point artifacts at where the folder is now: MLflow stores their absolute paths."""
        with closing(sqlite3.connect(self.database, timeout=30)) as connection, connection:
            moved = connection.execute(
                "SELECT DISTINCT artifact_location FROM experiments"
                " WHERE artifact_location LIKE ? AND artifact_location != ?",
                (f"file:%/{_ARTIFACTS}", self.artifacts_uri),
            ).fetchall()
            for (old,) in moved:
                for table, column in ("runs", "artifact_uri"), ("experiments", "artifact_location"):
                    connection.execute(
                        f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1)"
                        f" WHERE substr({column} || '/', 1, length(:old) + 1) = :old || '/'",
                        {"old": old, "new": self.artifacts_uri},
                    )

    def routes(self) -> dict[str, str]:
        """The dashboard's page for each experiment that has runs, the latest last."""
        with closing(sqlite3.connect(self.database, timeout=30)) as connection:
            rows = connection.execute(
                "SELECT e.name, e.experiment_id, e.experiment_id IN"
                " (SELECT experiment_id FROM experiment_tags WHERE key = ?)"
                " FROM experiments e JOIN runs r USING (experiment_id)"
                " WHERE e.lifecycle_stage = 'active'"
                " GROUP BY e.experiment_id ORDER BY max(r.start_time)",
                (VIEW_TAG,),
            ).fetchall()
        return {name: route(number, has_view=has_view) for name, number, has_view in rows}


def _sqlite_uri(path: Path) -> str:
    # Only what must be is quoted: older versions of MLflow make a folder of the quoted name.
    return "sqlite:///" + str(path).replace("%", "%25").replace("?", "%3F")
