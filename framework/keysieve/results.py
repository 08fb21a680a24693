"""A run's record on disk: `<output>/runs/<id>/`, which the report and MLflow only mirror."""

import csv
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal, Self

from keysieve.errors import KeysieveError

FORMAT = 1
RESULT_FILE = "result.json"
ITEMS_FILE = "items.csv"
CONFIG_FILE = "config.yaml"

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "'")


@dataclass
class Result:
    """What one run measured.

    Attributes:
        id: The name of the run's folder.
        name: A readable name, such as "oxford sift graph 0.25 rootsift".
        sweep: The id shared by the runs of one sweep; empty for a single run.
        task: "matching" or "retrieval"; empty if the run failed before its dataset loaded.
        started: ISO 8601 time with its offset.
        config: Every option, nested; each plugin is a mapping with a "name".
        benchmark: A digest of the images, ground truth and scoring protocol. Only runs that share
            it may be ranked together.
        provenance: The dataset, what each model was fitted on, versions and threads.
        metrics: Flat map of finite numbers.
        primary: The metric that verdicts rest on.
        controls: Each control's own metrics, by its name.
        verdicts: By control: "better", "worse", "not distinguishable" or "too few groups".
        caveats: Words to show beside a plugin's name, such as {"fs": "stand-in"}.
        pictures: Mappings with "file" (relative to the folder), "kind", "title" and "caption".
        folder: Where the run is now. It is not stored, so the folder can move.
    """

    id: str
    name: str
    started: str
    config: dict[str, Any]
    status: Literal["finished", "failed"] = "finished"
    error: str = ""
    sweep: str = ""
    task: str = ""
    benchmark: str = ""
    provenance: dict[str, Any] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    metrics: dict[str, float] = field(default_factory=dict)
    primary: str = ""
    controls: dict[str, dict[str, float]] = field(default_factory=dict)
    verdicts: dict[str, str] = field(default_factory=dict)
    caveats: dict[str, str] = field(default_factory=dict)
    pictures: list[dict[str, str]] = field(default_factory=list)
    folder: Path = Path()

    def to_json(self) -> str:
        """The text of result.json."""
        stored = {name: value for name, value in asdict(self).items() if name != "folder"}
        return json.dumps({"format": FORMAT, **stored}, indent=2, allow_nan=False) + "\n"

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Read the run in `folder`."""
        path = folder / RESULT_FILE
        try:
            stored = json.loads(path.read_bytes())
            if (version := stored.pop("format")) > FORMAT:
                raise KeysieveError(f"{path} has format {version}; upgrade keysieve to read it.")
            return cls(**stored, folder=folder)
        except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
            raise KeysieveError(f"{path} is not a readable keysieve result: {error}") from error

    def options(self) -> dict[str, Any]:
        """The config, flat and named as on the command line: `selector`, `selector.gamma`."""
        return flatten(self.config)

    def items(self) -> list[dict[str, Any]]:
        """One row per pair or query.

        "item" and "group" are text. The other columns are numbers: the run's metrics, and
        `<metric>_of_<control>` for each control. A metric undefined for a row is left out of it.
        """
        with (self.folder / ITEMS_FILE).open(newline="", encoding="utf-8") as file:
            return [
                {
                    name: cell.removeprefix("'") if name in ("item", "group") else float(cell)
                    for name, cell in row.items()
                    if cell or name in ("item", "group")
                }
                for row in csv.DictReader(file)
            ]


def flatten(config: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested options as dotted names, with a plugin's name standing for its group."""
    flat: dict[str, Any] = {}
    for key, value in config.items():
        if isinstance(value, Mapping):
            flat |= flatten(value, f"{prefix}{key}.")
        else:
            flat[prefix[:-1] if key == "name" and prefix else prefix + key] = value
    return flat


def find_runs(folders: Iterable[Path]) -> list[Path]:
    """The run folders among `folders`, which may be runs, `runs` folders or output folders."""
    patterns = (RESULT_FILE, f"*/{RESULT_FILE}", f"runs/*/{RESULT_FILE}")
    found = {
        path.parent.resolve()
        for folder in folders
        for pattern in patterns
        for path in folder.glob(pattern)
    }
    # A run is written under a hidden name, and renamed once it is whole.
    return sorted(folder for folder in found if not folder.name.startswith("."))


def inert(cell: Any) -> Any:
    """Keep a spreadsheet from running text as a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell


def write_csv(path: Path, rows: Sequence[Mapping[str, Any]]) -> None:
    """Write rows whose text stays text in a spreadsheet."""
    columns = list(dict.fromkeys(name for row in rows for name in row))
    with path.open("w", newline="", encoding="utf-8", errors="backslashreplace") as file:
        writer = csv.writer(file)
        writer.writerow(map(inert, columns))
        writer.writerows([inert(row.get(name, "")) for name in columns] for row in rows)
