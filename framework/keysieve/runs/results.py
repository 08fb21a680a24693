"""A run's record on disk: `<output>/runs/<id>/`, which the report and MLflow only mirror."""

import csv
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from math import isclose, nan
from pathlib import Path
from statistics import fmean
from typing import Any, Literal, Self

from keysieve.contracts.registry import metrics_of, registry
from keysieve.core.digests import digest
from keysieve.core.errors import KeysieveError
from keysieve.runs.intervals import Interval
from keysieve.runs.measures import Measure, find_measure, measures_of
from keysieve.runs.result_schema import check_stored_result

FORMAT = 1
RESULT_FILE = "result.json"
ITEMS_FILE = "items.csv"
CONFIG_FILE = "config.yaml"

_LABELS = ("item", "group")
_NOT_AVERAGED = ("keypoints_detected", "keypoints_kept", "time_match_s")
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "'")


@dataclass
class Result:
    """What one run measured.

    Attributes:
        id: The name of the run's folder.
        name: A readable name, such as "oxford sift graph 0.25 rootsift".
        sweep: The id shared by the runs of one sweep; empty for a single run.
        task: The task's name; empty if the run failed before its images were read.
        started: ISO 8601 time with its offset.
        config: Every option, nested; each plugin is a mapping with a "name".
        benchmark: A digest of the images, ground truth and scoring protocol. Only runs that share
            it may be ranked together.
        provenance: The dataset, what each model was fitted on, digests of the code, versions and
            threads; the controls that kept the "same_points", and whether all are "at_chance";
            what the "measures" mean, and the "nouns" for an item and a group; and the
            "command" that applies the run to a folder.
        metrics: Flat map of finite numbers.
        primary: The metric that verdicts rest on.
        controls: Each control's own metrics, by its name.
        verdicts: By control: "better", "worse", "not distinguishable" or "too few groups".
        caveats: Words to show beside a plugin's name, such as {"fs": "stand-in"}.
        pictures: Mappings with "file" (relative to the folder), "kind", "title" and "caption";
            and "aspect", the width over the height of the part above its printed caption.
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
        stored["provenance"]["checksum"] = _checksum(stored)
        return json.dumps({"format": FORMAT, **stored}, indent=2, allow_nan=False) + "\n"

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Read the run in `folder`, or say that its result.json is damaged."""
        path = folder / RESULT_FILE
        try:
            stored = json.loads(path.read_bytes())
            if (version := stored.pop("format")) > FORMAT:
                raise KeysieveError(f"{path} has format {version}; upgrade keysieve to read it.")
            check_stored_result(stored)
            if stored["provenance"].pop("checksum", None) not in (None, _checksum(stored)):
                raise ValueError("its options or figures have changed since the run")
            if stored["status"] == "finished" and "measures" not in stored["provenance"]:
                stored["provenance"] |= _described_by_plugins(stored)
            return cls(**stored, folder=folder)
        except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
            raise KeysieveError(f"{path} is damaged, or is no keysieve result: {error}") from error

    @cached_property
    def measures(self) -> dict[str, Measure]:
        """The label, unit, range and direction of each quality metric, by its name."""
        return {each["name"]: Measure(**each) for each in self.provenance.get("measures", ())}

    def measure(self, name: str) -> Measure:
        """The same for any name in `metrics`."""
        return find_measure(name, self.measures)

    def featured(self) -> list[Measure]:
        """The primary metric, and the others whose intervals are shown."""
        others = (m for m in self.measures.values() if m.shown == "intervals")
        return [self.measure(self.primary), *(m for m in others if m.name != self.primary)]

    def against(self, control: str, metric: str) -> Interval:
        """A metric less the control's, with its 95% interval."""
        label = f"{metric}_vs_{control}"
        ends = (self.metrics.get(f"{label}_{end}") for end in ("low", "high"))
        return Interval(self.metrics[label], *ends)

    def shortfall(self, control: str) -> str:
        """Such as "69 points an image against 294", if a control kept fewer points than the run."""
        own, theirs = (m.get("keypoints_kept", 0) for m in (self.metrics, self.controls[control]))
        if theirs >= own - 1e-6:
            return ""
        digits = 0 if own - theirs >= 1 else 2
        return f"{theirs:,.{digits}f} points an image against {own:,.{digits}f}"

    def options(self) -> dict[str, Any]:
        """The config, flat and named as on the command line: `selector`, `selector.gamma`."""
        return flatten(self.config)

    def items(self) -> list[dict[str, Any]]:
        """One row per item, such as a pair or a query.

        "item" and "group" are text. The other columns are numbers: the run's metrics, and
        `<metric>_of_<control>` for each control. A metric undefined for a row is left out of it.
        """
        path = self.folder / ITEMS_FILE
        try:
            with path.open(newline="", encoding="utf-8-sig") as file:
                columns, *lines = filter(any, csv.reader(file))
            rows = [
                {
                    name: cell.removeprefix("'") if name in _LABELS else float(cell)
                    for name, cell in zip(columns, line, strict=True)
                    if cell or name in _LABELS
                }
                for line in lines
            ]
            self._check_items(rows, columns)
        except (OSError, ValueError, KeyError, csv.Error) as error:
            raise KeysieveError(f"{path} is missing or damaged: {error}") from error
        return rows

    def _check_items(self, rows: Sequence[Mapping[str, Any]], columns: Sequence[str]) -> None:
        """The table must be the one that the run's figures are the means of."""
        dataset = self.provenance["dataset"]
        if len(rows) != dataset["items"]:
            raise ValueError(f"it has {len(rows)} rows, and the run had {dataset['items']}")
        is_regrouped = len({row["group"] for row in rows}) != dataset["groups"]
        if is_regrouped or self.provenance.get("labels") not in (None, labels_key(rows)):
            raise ValueError("its items and groups are not those of the run")
        means = self.metrics | {
            f"{name}_of_{control}": value
            for control, own in self.controls.items()
            for name, value in own.items()
        }
        primary = [self.primary, *(f"{self.primary}_of_{control}" for control in self.controls)]
        for name in sorted({*columns, *primary} - {*_LABELS, *_NOT_AVERAGED}):
            mean = fmean([row[name] for row in rows if name in row] or [nan])
            if not isclose(mean, means.get(name, nan), rel_tol=1e-7, abs_tol=1e-7):
                raise ValueError(f"its column {name} doesn't agree with {RESULT_FILE}")


def _described_by_plugins(stored: Mapping[str, Any]) -> dict[str, Any]:
    """The measures and nouns of a file that doesn't hold them, which format 1 allows."""
    task: Any = registry().find("task", stored["task"])()
    dataset: Any = registry().classes["dataset"].get(stored["provenance"]["dataset"]["name"])
    measures = measures_of([m for m in metrics_of(task) if registry().is_built_in(type(m))])
    return {
        "measures": [asdict(m) for m in measures.values() if m.name in stored["metrics"]],
        "nouns": [task.item_noun, getattr(dataset, "group_noun", "group")],
    }


def _checksum(stored: Mapping[str, Any]) -> str:
    parts = ("config", "benchmark", "primary", "metrics", "controls", "verdicts")
    return digest([stored[name] for name in parts])


def labels_key(rows: Sequence[Mapping[str, Any]]) -> str:
    """A digest of the rows' items and groups, as items.csv holds them."""
    texts = (
        [row[name].encode(errors="backslashreplace").hex() for name in _LABELS] for row in rows
    )
    return digest(sorted(texts))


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
    # Either file marks a run, so that one which has lost the other is reported.
    patterns = [
        above + name for above in ("", "*/", "runs/*/") for name in (RESULT_FILE, ITEMS_FILE)
    ]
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
