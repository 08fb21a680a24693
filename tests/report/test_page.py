"""The page in a browser, at a laptop's width and at a phone's."""

import pytest
from PIL import Image

from browsers import LAPTOP, PHONE
from fake_runs import HOSTILE
from keysieve.core.listing import is_signed
from keysieve.report import sections_of, write_report

CAVEAT = "the reference is a reconstruction from all points, and intervals hold for this scene only"
BUDGETS = [0.0225, 0.025, 50, 0.1, 0.5, 900]


def check_text_stays_text(page):
    assert page.inner_text(".headline") == "Use fs (stand-in), 50%: it loses at most 0.02"
    assert page.locator("h2 .badge").all_inner_texts() == [
        "synthetic data",
        "1 image skipped",
        CAVEAT,
    ]
    assert page.text_content("#failed pre") == HOSTILE
    assert page.locator("script").count() == 2
    assert page.locator(".plot text", has_text="=1+1 </s").count()


def check_sorting(page, press):
    board = page.get_by_role("table", name="Leaderboard")
    budgets = ["2.25%", "2.5%", "50 points", "10%", "50%", "900 points"]
    for heading, order in [("budget", 1), ("budget", -1), ("points kept", 1)]:
        press(board.get_by_role("button", name=heading))
        assert board.locator("td:nth-child(2)").all_inner_texts() == budgets[::order]
    board.evaluate("table => table.parentElement.scrollLeft = 9999")
    assert board.locator("td").first.bounding_box()["x"] > 0


def check_charts(page, press):
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert page.evaluate("""[...document.querySelectorAll('.plot text')].every(text => {
        const own = text.getBoundingClientRect(), all = text.closest('svg').getBoundingClientRect();
        return !own.width || Math.min(own.height, own.width * 9) >= 11
            && own.right <= all.right + 1 && own.bottom <= all.bottom + 1 })""")
    chart = page.locator(".chart", has_text="Quality against points kept")
    press(chart.locator('path[aria-label^="fs (stand-in), 50%"]'))
    assert chart.locator(".readout").inner_text().endswith("points kept: 500; mAP: 0.700")
    bars = page.locator(".chart").first.locator(".mark-rect.role-mark path")
    lengths = sorted(bar.bounding_box()["width"] for bar in bars.all())
    assert [length / lengths[-1] for length in lengths[:2]] == pytest.approx(
        [0.5 / 0.7, 0.6 / 0.7], abs=0.01
    )


def check_pictures(page, press):
    press(page.locator(".tabs button").last)
    assert [panel.is_visible() for panel in page.locator(".panel").all()] == [0] * 5 + [1]
    press(page.locator(".panel img").last)
    assert page.locator("dialog img").bounding_box()["width"] >= 760
    press(page.get_by_role("button", name="Close"))
    assert not page.locator("dialog").is_visible()


def check_downloads(page):
    for link, start in [("PNG", b"\x89PNG"), ("SVG", b"<svg"), ("CSV", b"selector,")]:
        with page.expect_download() as download:
            page.get_by_text(link, exact=True).first.click()
        path = download.value.path()
        assert path.read_bytes().startswith(start)
        if link == "PNG":
            Image.open(path).verify()
            assert is_signed(path)
        if link == "SVG":
            assert "synthetic data" in path.read_text()


@pytest.mark.parametrize("device", [LAPTOP, PHONE], ids=["laptop", "phone"])
def test_the_page(browser, run, tmp_path, device):
    about = {"name": "oxford", "images": 40, "items": 120, "groups": 60}
    dataset = {"dataset": about | {"synthetic": True, "skipped": [HOSTILE], "caveats": [CAVEAT]}}
    figures = {"figures": [{"title": HOSTILE, "y": "map"}]}
    shared = {"provenance": dataset, "warnings": [HOSTILE], "options": figures, "groups": 60}
    special = {0.1: {"selector": HOSTILE, "name": HOSTILE, "loss": 0.2}}
    special[0.5] = {"selector": "fs", "caveats": {"fs": "stand-in"}}
    results = [run(budget=each, **special.get(each, {"loss": 0.1}), **shared) for each in BUDGETS]
    results.append(run(status="failed", error=HOSTILE, name=HOSTILE + "\udcff"))
    write_report(sections_of(results), results, path := tmp_path / "report.html")

    page, requests, complaints = browser.new_page(offline=True, **device), [], []
    page.on("request", lambda request: requests.append(request.url))
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda what: complaints.append(what))
    page.goto(path.as_uri())
    page.locator(".chart").last.locator("svg").wait_for()

    def press(element):
        (element.tap if device is PHONE else element.click)(force=True)

    check_text_stays_text(page)
    check_sorting(page, press)
    check_charts(page, press)
    check_pictures(page, press)
    if device is LAPTOP:
        check_downloads(page)
    else:
        name = page.get_by_role("table", name="Leaderboard").locator("td").first
        assert name.evaluate("cell => getComputedStyle(cell, '::after').content") == '"2.25%"'
    assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
    assert complaints == []
