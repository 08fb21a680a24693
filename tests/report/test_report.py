import csv
import io
import shutil
import subprocess
from argparse import ArgumentParser
from collections import defaultdict
from xml.etree import ElementTree

import numpy as np
import pytest
import vl_convert
from markdown_it import MarkdownIt
from scipy import stats

from fake_runs import HOSTILE
from keysieve.cli import report as command
from keysieve.core.errors import KeysieveError
from keysieve.report import export, gallery, sections_of, tables
from keysieve.report.answer import best_per_budget
from keysieve.report.benchmarks import split
from keysieve.report.charts import Chart, Palette
from keysieve.report.figures import declared_figures
from keysieve.report.latex import to_latex
from keysieve.report.leaderboard import cost_table
from keysieve.report.sections import section
from keysieve.report.vega import standalone

NOISE = np.repeat([1, -1, 1, -1, 1, -1], 2)


def only(results):
    (benchmark,) = split(results)
    return benchmark


def leaderboard(benchmark):
    return section(benchmark).parts["leaderboard"][0]


def column(table, heading):
    return [cell.text for one in table.columns if one.heading == heading for cell in one.cells]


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
    found = split([run(benchmark="other"), run(), run(budget=0.1), run(status="failed")])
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
    views, notes = declared_figures(
        only([*runs, made({"name": "all"}, 0), run(selector="other")]), Palette()
    )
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


def test_a_front_does_not_run_through_timing_noise(run):
    runs = [run(selector=name, loss=loss) for name, loss in [("a", 0), ("b", 0.1), ("c", 0.2)]]
    for each, seconds in zip(runs, (1.01, 1.0, 0.5), strict=True):
        each.metrics["time_selection_s"] = seconds
    assert [entry.selector for entry in only(runs).pareto_front("time_selection_s")] == ["c", "a"]


def test_a_colour_means_one_thing_in_a_section(run):
    figures = {"figures": [{"y": "map", "x": "group"}, {"y": ["map", "kept_fraction"]}]}
    grid = [(name, budget) for name in "zya" for budget in (0.1, 0.5)]
    runs = [run(selector=s, budget=b, loss=ord(s) / 1e4 - b / 50, options=figures) for s, b in grid]
    shown, meanings = section(only(runs)), defaultdict(set)
    for part in ("tradeoffs", "groups", "declared"):
        for chart in (view for view in shown.parts[part] if isinstance(view, Chart)):
            for series in chart.series:
                meanings[series.color].add(series.name.partition(",")[0])
    assert len(meanings) > 10 and all(len(names) == 1 for names in meanings.values())


def test_a_budget_on_all_points_shows_its_loss(run):
    assert column(leaderboard(only([run(selector="all", budget=0.1, loss=0.2)])), "vs all") == [
        "\N{MINUS SIGN}0.200 worse"
    ]


def test_an_exported_figure_names_its_data_and_budgets(run):
    about = {"name": "rooms", "items": 12, "groups": 6, "synthetic": True}
    runs = [run(budget=budget, provenance={"dataset": about}) for budget in (0.05, 0.25)]
    drawn = vl_convert.vegalite_to_svg(standalone(section(only(runs)).parts["tradeoffs"][0]))
    texts = " ".join(ElementTree.fromstring(drawn).itertext())
    assert all(words in texts for words in ("oxford, synthetic data", " 5%", "25%", "mAP"))


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex on PATH")
def test_latex_tables_fit_the_line(run, tmp_path):
    runs = [
        run(options={"selector": {"name": "a_long_name", "gamma": gamma}}, loss=0.1, groups=16)
        for gamma in (10, 2000)
    ]
    found = [to_latex(v) for v in section(only(runs)).views if isinstance(v, tables.Table)]
    start = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    (tmp_path / "a.tex").write_text("\n\n".join([start, *found, r"\end{document}"]))
    command = ["pdflatex", "-halt-on-error", "a.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "Overfull" not in done.stdout and len(found) == 4


def test_a_wide_latex_table_goes_on_below_with_its_names(run):
    [table] = section(only([run(groups=16)])).parts["groups"][1:]
    text = to_latex(table)
    assert text.count(r"\toprule") == text.count(r"graph, 50\%") >= 2
    assert all(cell.text in text for cell in table.rows[0][2:])


def test_names_stay_text_in_every_table_format(run):
    table = leaderboard(only([run(selector=HOSTILE, loss=0.1 + 0.01 * NOISE)]))
    (row,) = csv.DictReader(io.StringIO(tables.to_csv(table)))
    assert row["selector"] == f"'{HOSTILE}"
    assert float(row["map_vs_all_low"]) < -0.1 < float(row["map_vs_all_high"])
    assert row["map_vs_all_verdict"] == "worse"

    tokens = MarkdownIt().enable("table").parse(tables.to_markdown(table))
    cells = [[(part.type, part.content) for part in t.children] for t in tokens if t.children]
    assert [("text", HOSTILE.replace("\n", " "))] in cells

    assert r"\$\textbackslash{}x\{ \& 5\% \textbar{}" in to_latex(table).replace(r" \\ {}", " ")


def test_export_writes_every_format_inside_its_folder(run, tmp_path):
    options = {"figures": [{"title": f"../{HOSTILE}", "y": "map"}]}
    result = run(selector=HOSTILE, options=options)
    paths = export(sections_of([result]), tmp_path / "export")
    assert sorted(paths) == sorted((tmp_path / "export").iterdir())
    assert {path.suffix for path in paths} == {".csv", ".md", ".tex", ".pdf", ".png"}
    for suffix, magic in (".pdf", b"%PDF"), (".png", b"\x89PNG"):
        assert all(p.read_bytes().startswith(magic) for p in paths if p.suffix == suffix)


def test_pictures_are_bounded_and_come_only_from_the_runs_folder(run, tmp_path):
    runs = [run(selector=f"s{number}") for number in range(12)]
    shown = gallery.gallery(benchmark := only(runs), benchmark.entries[0], 1)
    assert (len(shown.kinds["selection"]), shown.left_out) == (1, 11)
    runs[0].pictures[0]["file"] = f"../{runs[1].id}/pictures/a.jpg"
    benchmark = only(runs[:1])
    assert gallery.gallery(benchmark, benchmark.entries[0], 10**6).kinds == {}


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
