import csv
import io
import shutil
from argparse import ArgumentParser

import numpy as np
import pytest
from markdown_it import MarkdownIt
from PIL import Image
from scipy import stats

from fake_runs import write_run
from keysieve.cli import report as command
from keysieve.core.errors import KeysieveError
from keysieve.core.listing import is_signed
from keysieve.report import export, gallery, scales, tables, write_report
from keysieve.report.answer import answer, best_per_budget
from keysieve.report.benchmarks import split
from keysieve.report.figures import declared_figures
from keysieve.report.layout import lay_out
from keysieve.report.leaderboard import cost_table, leaderboard
from keysieve.runs.measures import Measure

HOSTILE = "=1+1 </script></svg><img src=x onerror=alert(1)> $\\x{ & 5% | [a](http://b) *c*\n图"
NOISE = np.repeat([1, -1, 1, -1, 1, -1], 2)


@pytest.fixture
def run(tmp_path):
    ids = iter(range(100, 1000))
    return lambda **fields: write_run(tmp_path, f"run{next(ids)}", **fields)


def only(results):
    (benchmark,) = split(results)
    return benchmark


def column(table, heading):
    return [cell.text for one in table.columns if one.heading == heading for cell in one.cells]


def test_no_loss_rests_on_the_interval_and_not_on_the_mean(run):
    noise = np.tile(NOISE, 10)
    benchmark = only(
        [
            run(budget=0.1, loss=0.2 * noise - 0.01, groups=60),
            run(budget=0.25, loss=0.002 + 0.02 * noise, groups=60),
            run(budget=0.5, loss=0.001 * noise, groups=60),
        ]
    )
    found = answer(benchmark)
    assert found.headline == "Fewest points with no loss: graph, 25%"
    assert "With as many points, it is better than random." in found.sentences


def test_too_few_groups_give_no_claim(run):
    found = answer(only([run(groups=4)]))
    assert not found.no_loss and "too few landmarks" in " ".join(found.sentences)


def test_a_weak_pipeline_is_not_recommended_for_losing_nothing(run):
    weak = run(budget=0.1, options={"encoder": {"name": "bow"}})
    weak.metrics["map"] = weak.controls["all"]["map"] = 0.2
    strong = run(budget=0.5, options={"encoder": {"name": "asmk"}})
    assert answer(only([weak, strong])).entry.runs == [strong]


def test_seeds_are_merged_before_the_interval(run):
    losses = np.random.default_rng(0).normal(0.1, 0.4, (3, 12))
    runs = [run(loss=loss, options={"seed": n, "workers": n}) for n, loss in enumerate(losses)]
    (entry,) = only(runs).entries
    expected = stats.ttest_1samp(-losses.mean(0).reshape(6, 2).mean(1), 0).confidence_interval()
    interval = entry.against("all")
    assert entry.quality == pytest.approx(0.7 - losses.mean())
    assert (interval.low, interval.high) == pytest.approx(expected)


def test_a_repeat_replaces_the_older_run_and_a_count_is_not_a_share(run):
    newer = run(budget=1.0, loss=0.3, started="2025-01-01T12:00:00-05:00")
    benchmark = only([newer, run(budget=1.0), run(budget=1, loss=0.4)])
    assert [entry.quality for entry in benchmark.entries] == pytest.approx([0.4, 0.3])
    assert column(leaderboard(benchmark), "budget") == ["100%", "1 point"]


def test_benchmarks_and_failures_are_never_ranked_together(run):
    found = split([run(), run(budget=0.1), run(benchmark="other"), run(status="failed")])
    assert [len(benchmark.entries) for benchmark in found] == [2, 1]
    assert found[1].caption == "Dataset: oxford, benchmark other."


def test_only_options_that_differ_are_shown(run):
    def graph(gamma):
        return run(options={"selector": {"name": "graph", "gamma": gamma, "n": 2}, "cache": gamma})

    assert only([graph(10), graph(20), run(selector="anms")]).differing == [
        "selector",
        "selector.gamma",
    ]


def test_the_front_and_the_best_per_budget_match_brute_force(run):
    rng = np.random.default_rng(1)
    points = {(s, b): rng.integers(8) / 16 for s in "abcd" for b in (0.1, 0.25, 0.5, 0.75)}
    benchmark = only([run(selector=s, budget=b, loss=loss) for (s, b), loss in points.items()])
    pairs = {(b, loss) for (_, b), loss in points.items()}
    front = [p for p in pairs if not any(q != p and q[0] <= p[0] and q[1] <= p[1] for q in pairs)]
    best = {b: min(loss for c, loss in pairs if c == b) for b, _ in pairs}
    for found, expected in (
        (benchmark.pareto_front("storage_bytes"), front),
        (best_per_budget(benchmark), best.items()),
    ):
        measured = [(entry.options["budget"], 0.7 - entry.quality) for entry in found]
        np.testing.assert_allclose(measured, sorted(expected), atol=1e-9)


def test_costs_have_units(run):
    table = cost_table(only([run(budget=0.25)]))
    headings = ("bytes stored", "selection time", "query time", "queries to pay back")
    assert [column(table, name)[0] for name in headings] == ["250 kB", "2 s", "2.5 ms", "never"]


def figure_of(run, **figure):
    def made(selector, loss):
        return run(options={"selector": selector, "figures": [figure]}, loss=loss, budget=None)

    runs = [made({"name": "graph", "gamma": g}, g / 100) for g in (20, 10)]
    views, notes = declared_figures(only([*runs, made({"name": "all"}, 0), run(selector="other")]))
    return (views or notes)[0]


def heights(chart):
    return {one.name: [round(point.y, 3) for point in one.points] for one in chart.series}


def test_a_declared_line_runs_along_an_option_with_other_runs_as_levels(run):
    chart = figure_of(run, y="map", x="selector.gamma", kind="line")
    assert [point.x for point in chart.series[0].points] == [10, 20]
    assert heights(chart) == {"graph": [0.6, 0.5]}
    assert chart.levels == pytest.approx({"all": 0.7})


def test_declared_bars_by_group_never_hide_one_run_behind_another(run):
    where = {"selector": "graph", "group": ["place 0"]}
    chart = figure_of(run, y="map", x="group", series=["selector"], where=where)
    assert chart.categories == ["place 0"]
    assert heights(chart) == {"graph, gamma=10": [0.418], "graph, gamma=20": [0.318]}


def test_declared_tables(run):
    by_run = figure_of(run, y=["map", "map_of_random"], kind="table")
    assert column(by_run, "mAP") == ["0.700", "0.600", "0.500"]
    assert column(by_run, "mAP of random") == ["0.600"] * 3
    by_item = figure_of(run, y="map", x="item", kind="table", where={"group": "place 5"})
    assert column(by_item, "query") == ["query 10", "query 11"]
    assert column(by_item, "all") == ["0.864", "0.900"]


@pytest.mark.parametrize(
    "figure", [{}, {"y": "typo"}, {"y": "map", "kind": "pie"}, {"y": "map", "where": 3}, {"y": 1}]
)
def test_a_bad_declaration_becomes_a_note(run, figure):
    assert "was not drawn" in figure_of(run, **figure)


def test_bar_lengths_are_proportional_to_their_values(run):
    drawing = lay_out(figure_of(run, y="map", x="run"))
    lengths = [np.ptp(np.array(bar.points)[:, 0]) for bar in drawing.strokes if bar.tip]
    np.testing.assert_allclose(np.array(lengths) / lengths[0], [1, 6 / 7, 5 / 7])


def test_any_values_fit_on_an_axis_with_a_few_ticks():
    rng, x = np.random.default_rng(0), Measure("x", "x")
    cases = [list(10 ** rng.uniform(-6, 9, rng.integers(1, 4))) for _ in range(300)]
    for values in [*cases, [0], [0, 0], [-1, 1], [0.3, 0.1 + 0.2]]:
        for scale in scales.fitting(x, values), scales.linear(x, values, from_zero=True):
            assert all(0 <= scale.share(value) <= 1 for value in values)
            assert 2 <= len(scale.ticks) <= 9


def test_names_stay_text_in_every_table_format(run):
    table = leaderboard(only([run(selector=HOSTILE, loss=0.1 + 0.01 * NOISE)]))
    (row,) = csv.DictReader(io.StringIO(tables.to_csv(table)))
    assert row["selector"] == f"'{HOSTILE}"
    assert float(row["map_vs_all_low"]) < -0.1 < float(row["map_vs_all_high"])
    assert row["map_vs_all_verdict"] == "worse"

    tokens = MarkdownIt().enable("table").parse(tables.to_markdown(table))
    cells = [[(part.type, part.content) for part in t.children] for t in tokens if t.children]
    assert [("text", HOSTILE.replace("\n", " "))] in cells

    assert r"\$\textbackslash{}x\{ \& 5\% \textbar{}" in tables.to_latex(table)


def test_export_writes_every_format_inside_its_folder(run, tmp_path):
    options = {"figures": [{"title": f"../{HOSTILE}", "y": "map"}]}
    result = run(selector=HOSTILE, options=options)
    paths = export([result], tmp_path / "export")
    assert sorted(paths) == sorted((tmp_path / "export").iterdir())
    assert {path.suffix for path in paths} == {".csv", ".md", ".tex", ".pdf", ".png"}
    for suffix, magic in (".pdf", b"%PDF"), (".png", b"\x89PNG"):
        assert all(p.read_bytes().startswith(magic) for p in paths if p.suffix == suffix)


def test_pictures_are_bounded_and_come_only_from_the_runs_folder(run, tmp_path):
    runs = [run(selector=f"s{number}") for number in range(12)]
    shown = gallery.gallery(only(runs), 1)
    assert (len(shown.kinds["selection"]), shown.left_out) == (1, 11)
    runs[0].pictures[0]["file"] = f"../{runs[1].id}/pictures/a.jpg"
    assert gallery.gallery(only(runs[:1]), 10**6).kinds == {}


def test_the_command_filters_by_sweep_and_survives_damage(run, tmp_path, capsys):
    def report(*words):
        parser = ArgumentParser()
        command.add_arguments(parser)
        return command.run(parser.parse_args(map(str, words)))

    run(sweep="one", selector="wanted")
    run(sweep="two", selector="unwanted")
    (run().folder / "result.json").write_text("{")
    assert report(tmp_path, "--sweep", "one") == 0
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "wanted, 50%" in page and "run102" in page and "unwanted" not in page
    assert "run102" in capsys.readouterr().err
    with pytest.raises(KeysieveError, match="Did you mean 'one'"):
        report(tmp_path, "--sweep", "on")
    with pytest.raises(KeysieveError, match="holds no runs"):
        report(tmp_path / "nowhere")
    with pytest.raises(KeysieveError, match=r"ends in \.html"):
        report(tmp_path, "--to", tmp_path)


def test_the_page_in_a_browser(run, tmp_path):
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    about = {"name": "oxford", "images": 40, "items": 120, "groups": 60}
    dataset = {"dataset": about | {"synthetic": True, "skipped": [HOSTILE]}}
    figures = {"figures": [{"title": HOSTILE, "y": "map"}]}
    shared = {"provenance": dataset, "warnings": [HOSTILE], "name": HOSTILE, "options": figures}
    shared["groups"] = 60
    results = [
        run(selector=HOSTILE, budget=0.09, loss=0.2, **shared),
        run(selector="fs", budget=0.5, caveats={"fs": "stand-in"}, **shared),
        run(budget=0.2, loss=0.1, **shared),
        run(status="failed", error=HOSTILE, name=HOSTILE + "\udcff"),
    ]
    write_report(results, path := tmp_path / "report.html")

    with playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=chromium).new_page(offline=True)
        requests, complaints = [], []
        page.on("request", lambda request: requests.append(request.url))
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda what: complaints.append(what))
        page.goto(path.as_uri())

        assert "no loss: fs (stand-in), 50%" in page.inner_text(".headline")
        assert page.locator("h2 .badge").all_inner_texts() == ["synthetic data", "1 image skipped"]
        assert page.text_content("#failed pre") == HOSTILE
        assert page.locator("script").count() == 1
        assert page.evaluate("[...document.images].map(image => image.naturalWidth)") == [40] * 3

        board = page.get_by_role("table", name="Leaderboard")
        for expected in (["90", "200", "500"], ["500", "200", "90"]):  # The best come first.
            board.get_by_role("button", name="points kept").click()
            assert board.locator("td:nth-child(5)").all_inner_texts() == expected
        assert board.locator("td:first-child").last.text_content().startswith(HOSTILE)

        page.locator(".tabs button").last.click()
        assert [panel.is_visible() for panel in page.locator(".panel").all()] == [0, 0, 1]

        for link, start in [("PNG", b"\x89PNG"), ("SVG", b"<svg"), ("CSV", b"selector,")]:
            with page.expect_download() as download:
                page.get_by_text(link, exact=True).first.click()
            assert download.value.path().read_bytes().startswith(start)
            if link == "PNG":
                Image.open(download.value.path()).verify()
                assert is_signed(download.value.path())

    assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
    assert complaints == []
