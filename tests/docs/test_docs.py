"""Runs the manual's `sh` and `python` blocks as a reader would, and checks the rest of it."""

import os
import re
import runpy
import shlex
import shutil
import socket
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path
from subprocess import PIPE

import pytest

import keysieve.api
from keysieve import Result
from keysieve.cli import COMMANDS, parse
from keysieve.experiments.compose import Grid
from keysieve.runs.plan import Plan
from keysieve.runs.results import find_runs
from runs import finish, start
from scenes import project
from users import picture, save, turned

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
GUIDES = [page.stem for page in PAGES if "```sh" in page.read_text("utf-8")]
EXTRAS = {
    "pipelines": "pycolmap",
    "scenes": "pycolmap",
    "encoders": "timm",
    "experiments": "optuna",
}
# Installs into the test's own folder, so that the environment stays as it is.
PRELUDE = """
pip() { python -m uv pip install --quiet --no-deps --target "$PYTHONPATH" "${@: -1}"; }
keysieve() { python -S -c "$CLIENT" "$@"; }
"""
# Imports would take half of the guides' time, so their commands fork from a process that has them.
CLIENT = """
import json, os, socket, sys
(server := socket.socket(socket.AF_UNIX)).connect(os.environ["SERVER"])
message = json.dumps([sys.argv[1:], os.getcwd(), dict(os.environ)])
socket.send_fds(server, [message.encode()], [0, 1, 2])
sys.exit(int(server.recv(9)))
"""


@pytest.fixture(scope="session")
def server():
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as listener:
        listener.bind(address := f"{folder}/socket")
        listener.listen()
        command = [sys.executable, ROOT / "tests/support/preloaded.py", str(listener.fileno())]
        with subprocess.Popen(
            command, pass_fds=[listener.fileno()], stdout=PIPE, stderr=PIPE
        ) as process:
            yield address
            process.kill()


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.S | re.M)


@pytest.mark.parametrize("name", GUIDES)
def test_a_guide_runs_in_an_empty_folder(tmp_path, name, server):
    for package in (EXTRAS.get(name), "uv" if name == "plugins" else None):
        if package and not find_spec(package):
            pytest.skip(f"needs {package}")
    for number in range(3):
        image = picture(number, 320)
        save(tmp_path / f"photos/{number}/a.jpg", image)
        save(tmp_path / f"photos/{number}/b.jpg", turned(image)[0])
    for number in (3, 4):
        save(tmp_path / f"photos/{number}.jpg", picture(number, 320))
    if name == "scenes":
        shutil.rmtree(tmp_path / "photos")
        (project(tmp_path / "room") / "images").rename(tmp_path / "photos")
    page = ROOT / "docs" / f"{name}.md"
    environment = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "PYTHONPATH": str(tmp_path / "site"),
        "KEYSIEVE_PLUGINS": "",
        "CLIENT": CLIENT,
        "SERVER": server,
    }
    (tmp_path / "site").mkdir()
    scripts = [["bash", "-euc", PRELUDE + "".join(blocks(page, "sh"))]]
    if name != "plugins":  # Its Python is an excerpt of the example, which has its own test.
        scripts.append([sys.executable, "-c", "".join(blocks(page, "python"))])
    for script in scripts:
        done = subprocess.run(script, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
    assert (tmp_path / "outputs").is_dir()
    assert name != "scenes" or (tmp_path / "sparse/0/points3D.bin").stat().st_size > 10_000


def test_the_demo_runs_and_reports(tmp_path):
    printed = finish(start("demo", cwd=tmp_path))
    assert "Report:" in printed and len(re.findall(r"^Use ", printed, re.M)) == 3
    results = [Result.load(folder) for folder in find_runs([tmp_path / "outputs"])]
    assert {result.task for result in results} == {"localization", "matching", "retrieval"}
    own = [r for r in results if r.config["selector"]["name"] in ("learned", "useful", "tracks")]
    assert [result.verdicts["random"] for result in own] == ["better"] * 4


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_commands_that_need_data_are_at_least_valid(page):
    for line in "".join(blocks(page, "text")).replace("\\\n", " ").splitlines():
        if line.startswith("keysieve "):
            arguments = [word for word in shlex.split(line, comments=True)[1:] if word != "-m"]
            if arguments[0] in COMMANDS:
                _, args = parse(arguments)
                arguments = getattr(args, "overrides", [])
            for grid in Grid.parse(arguments):
                Plan.from_config(grid.first()[0])


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8").lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]


@pytest.mark.parametrize("name", ["options", "api"])
def test_a_generated_reference_is_current(name):
    generated = runpy.run_path(str(ROOT / f"docs/make_{name}.py"))["page"]()
    assert (ROOT / f"docs/{name}.md").read_text("utf-8") == generated, f"run docs/make_{name}.py"


def test_the_api_reference_has_every_public_name():
    headings = re.findall(r"^### (.*)", (ROOT / "docs/api.md").read_text("utf-8"), re.M)
    assert {*keysieve.__all__, *keysieve.api.__all__} <= set(headings)


def test_the_architecture_page_names_real_code():
    source = "".join(path.read_text("utf-8") for path in (ROOT / "framework").rglob("*.py"))
    page = (ROOT / "docs/architecture.md").read_text("utf-8")
    for name in re.findall(r"`([A-Z][a-z]\w+)", page):
        assert re.search(rf"^class {name}\b|^{name}: TypeAlias", source, re.M), name
    for name in re.findall(r"`(\w+/\w+\.py)`", page):
        assert (ROOT / "framework/keysieve" / name).is_file(), name
