"""Damaged runs and indexes are named, and files that keysieve didn't write are left alone."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import keysieve
from keysieve import KeysieveError
from keysieve.storage.archives import load_archive, save_archive
from runs import run

FORMAT_1 = Path(__file__).parents[1] / "storage/format1"


def edited(change):
    def damage(text):
        stored = json.loads(text)
        change(stored)
        return json.dumps(stored)

    return damage


def with_cell(column, value):
    def damage(text):
        rows = [line.split(",") for line in text.splitlines()]
        rows[1][rows[0].index(column)] = value
        return "\n".join(map(",".join, rows))

    return damage


DAMAGE = [
    ("result.json", None),
    ("result.json", lambda text: text[:300]),
    ("result.json", lambda text: "[]"),
    ("result.json", edited(lambda r: r.pop("metrics"))),
    ("result.json", edited(lambda r: r["metrics"].pop(r["primary"]))),
    ("result.json", edited(lambda r: r["metrics"].update(precision="high"))),
    ("result.json", edited(lambda r: r["metrics"].update(kept_fraction=float("nan")))),
    ("result.json", edited(lambda r: r["metrics"].update(precision=0.123))),
    ("result.json", edited(lambda r: r.update(started="yesterday"))),
    ("result.json", edited(lambda r: r.update(controls={"all": None}))),
    ("result.json", edited(lambda r: r.update(pictures=[{}]))),
    ("result.json", edited(lambda r: r.update(config=None))),
    ("result.json", edited(lambda r: r["provenance"].update(dataset=[]))),
    ("items.csv", None),
    ("items.csv", lambda text: ""),
    ("items.csv", lambda text: text[:-30]),
    ("items.csv", lambda text: "".join(text.splitlines(True)[:-1])),
    ("items.csv", lambda text: text + text.splitlines(True)[-1]),
    ("items.csv", lambda text: text.replace("_of_all", "_of_al")),
    ("items.csv", with_cell("homography_auc_10px", "0.123")),
    ("items.csv", with_cell("homography_auc_10px_of_all", "")),
    ("items.csv", with_cell("precision", "nan")),
]
ONLY_BY_CHECKSUM = [
    ("result.json", edited(lambda r: r["metrics"].update(kept_fraction=0.75))),
    ("result.json", edited(lambda r: r["config"].update(budget=0.75))),
    ("items.csv", with_cell("item", "another")),
]


def test_a_damaged_run_is_named_and_left_out(shell, small):
    data = *small["warped"], "selector=anms"
    run("outputs", *data, "budget=0.5")
    new = run("elsewhere", *data, "budget=0.25").folder
    cases = [(new, *case) for case in DAMAGE + ONLY_BY_CHECKSUM]
    cases += [(FORMAT_1 / "run", *case) for case in DAMAGE]
    shell("report")
    expected = Path("outputs/report.html").read_text("utf-8").partition("<main>")[2]
    for source, name, damage in cases:
        path = Path(shutil.copytree(source, "outputs/runs/spoilt"), name)
        path.write_text(damage(path.read_text())) if damage else path.unlink()
        assert "runs/spoilt" in shell("report"), cases.index((source, name, damage))
        top, _, page = Path("outputs/report.html").read_text("utf-8").partition("<main>")
        assert "runs/spoilt" in top and page == expected
        shutil.rmtree(path.parent)


def test_a_run_that_was_only_saved_again_is_whole(small, tmp_path):
    result = run(tmp_path, *small["warped"], "selector=anms")
    rows, table, record = result.items(), result.folder / "items.csv", result.folder / "result.json"
    table.write_text(table.read_text() + "\n,,\n", "utf-8-sig", newline="\n")
    record.write_text(json.dumps(json.loads(record.read_text()), sort_keys=True), "utf-8-sig")
    assert keysieve.Result.load(result.folder).items() == rows


def test_every_flipped_bit_of_an_archive_is_noticed_or_harmless(tmp_path):
    path, record = tmp_path / "a.index", {"rows": np.arange(3000), "more": np.ones(2), "size": 3}
    save_archive(path, "index", 1, record)
    whole = path.read_bytes()
    for byte in [*range(220), *range(len(whole) - 900, len(whole))]:
        for bit in range(8):
            path.write_bytes(whole[:byte] + bytes([whole[byte] ^ 1 << bit]) + whole[byte + 1 :])
            try:
                np.testing.assert_equal(load_archive(path, "index", 1), record)
            except KeysieveError as error:
                assert "is damaged" in str(error)


@pytest.mark.parametrize("name", ["mine.html", "outputs/report.html"])
def test_a_report_replaces_only_a_report(shell, small, name):
    Path("outputs").mkdir()
    Path(name).write_text("<title>My page</title>")
    printed = shell("-m", *small["vgg"], "selector=fs")
    assert "exists already" in shell.refuses("report", "--to", name)
    assert Path(name).read_text() == "<title>My page</title>"
    assert "keysieve report" in Path(printed.split("Report: ")[1].strip()).read_text("utf-8")
    shell("report", "--to", name, "--overwrite")
    shell("report", "--to", name)
