"""The shape of result.json, against which a file is checked before anything reads its values."""

from datetime import datetime
from functools import cache
from typing import Any, Literal


@cache
def _schema() -> Any:
    from pydantic import BaseModel, ConfigDict, Field, FiniteFloat

    class Part(BaseModel):
        model_config = ConfigDict(strict=True)

    class Dataset(Part):
        name: str
        items: int
        groups: int
        images: int = 0
        synthetic: bool = False
        skipped: list[str] = Field([])
        caveats: list[str] = Field([])

    class Measure(Part):
        model_config = ConfigDict(extra="forbid")
        name: str
        label: str
        unit: str
        range: list[FiniteFloat | None] = Field(min_length=2, max_length=2)
        higher_is_better: bool
        shown: str

    class Provenance(Part):
        measures: list[Measure] = Field([])
        nouns: list[str] = Field(["", ""], min_length=2, max_length=2)
        dataset: Dataset | None = None
        code: dict[str, str] = Field({})
        command: list[str] = Field([])
        same_points: list[str] = Field([])

    class Picture(Part):
        file: str
        kind: str
        title: str
        caption: str
        aspect: str = Field("", pattern=r"^(\d+/\d+)?$")

    class Stored(Part):
        id: str
        name: str
        started: str
        config: dict[str, Any]
        status: Literal["finished", "failed"]
        error: str
        sweep: str
        task: str
        benchmark: str
        provenance: Provenance
        warnings: list[str]
        metrics: dict[str, FiniteFloat]
        primary: str
        controls: dict[str, dict[str, FiniteFloat]]
        verdicts: dict[str, str]
        caveats: dict[str, str]
        pictures: list[Picture]

    return Stored


def check_stored_result(stored: Any) -> None:
    """Raise a `ValueError` that names the first value which a run could not have written."""
    from pydantic import ValidationError

    try:
        result = _schema().model_validate(stored)
    except ValidationError as error:
        first = error.errors()[0]
        raise ValueError(f"{'.'.join(map(str, first['loc']))}: {first['msg']}") from None
    if datetime.fromisoformat(result.started).tzinfo is None:
        raise ValueError("started: it has no time zone")
    if result.status == "failed":
        return
    if result.provenance.dataset is None:
        raise ValueError("provenance: it has no dataset")
    for metrics in (result.metrics, *result.controls.values()):
        if lacking := {result.primary, "kept_fraction", "keypoints_kept"} - metrics.keys():
            raise ValueError(f"it lacks the metric {min(lacking)}")
    if not isinstance(result.config.get("tolerance", 0), int | float):
        raise ValueError("config: its tolerance is not a number")
    if not isinstance(result.config.get("seed"), int) or not isinstance(
        result.config.get("figures") or [], list
    ):
        raise ValueError("config: its seed or figures are of the wrong type")
