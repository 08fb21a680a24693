import os
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
import time
import urllib.request
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import pytest

import keysieve
from browsers import LAPTOP
from fake_runs import write_run
from keysieve.cli.reporting import report_sweep
from keysieve.core.errors import KeysieveError
from keysieve.tracking import sync
from keysieve.tracking.dashboard import listen
from keysieve.tracking.store import LocalStore

SYNC = (
    "import sys, pathlib, keysieve.tracking as t; sys.exit(len(t.sync(pathlib.Path(sys.argv[1]))))"
)


@pytest.fixture(autouse=True)
def no_server(monkeypatch):
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)


@pytest.fixture(scope="module")
def empty_store(tmp_path_factory):
    store = LocalStore(tmp_path_factory.mktemp("empty"))
    store.create()
    return store


@pytest.fixture
def output(tmp_path, empty_store):
    folder = tmp_path / "a b%20c?d 图"
    folder.mkdir()
    shutil.copy(empty_store.database, folder)
    return folder


def client_of(output):
    from mlflow import MlflowClient

    return MlflowClient(LocalStore(output).uri)


def runs_in(output):
    client = client_of(output)
    runs = client.search_runs([found.experiment_id for found in client.search_experiments()])
    named = {run.data.tags.get("keysieve.id", run.info.run_name): run for run in runs}
    assert len(named) == len(runs)
    return named


def statuses(output):
    with closing(sqlite3.connect(output / "mlflow.db")) as connection:
        return [status for (status,) in connection.execute("SELECT status FROM runs")]


@contextmanager
def dashboard(output, port=0):
    command = [sys.executable, "-c", "from keysieve.cli import main; raise SystemExit(main())"]
    with subprocess.Popen(
        [*command, "ui", output, "--port", str(port)], stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            address = server.stdout.readline().split()[4]
            urllib.request.urlopen(f"{address}/health", timeout=120).close()
            yield server, address
        finally:
            server.kill()


def test_a_run_carries_its_options_metrics_verdicts_and_files(output):
    options = {"selector": {"name": "fs", "gamma": 20}}
    sizes = {"kept_fraction": 0.5, "keypoints_kept": 9.0}
    metrics = {"map": 0.5, "odd@5 (%)": 1.0, **sizes}
    write_run(output, "a", options=options, metrics=metrics, caveats={"fs": "stand-in"}, name="n")
    assert sync(output) == []
    run = runs_in(output)["a"]
    assert (run.info.run_name, run.info.status) == ("n [fs: stand-in]", "FINISHED")
    assert run.data.params.items() >= {"selector": "fs", "selector.gamma": "20"}.items()
    assert run.data.metrics == pytest.approx(
        {
            "score": 0.5,
            "map": 0.5,
            "odd_5 ___": 1.0,
            "map_of_all": 0.7,
            "map_of_random": 0.6,
            **sizes,
        }
    )
    assert run.data.tags["verdict_vs_random"] == "better"
    files = {file.path for file in client_of(output).list_artifacts(run.info.run_id)}
    assert files == {"result.json", "config.yaml", "items.csv", "pictures"}


def test_sweeps_are_grouped_benchmarks_kept_apart_and_failures_shown(output):
    write_run(output, "a", sweep="s")
    write_run(output, "b", sweep="s", status="failed", error="it broke")
    write_run(output, "c", benchmark="other")
    assert sync(output) == []
    runs = runs_in(output)
    parents = {runs[name].data.tags["mlflow.parentRunId"] for name in "ab"}
    assert parents == {runs["sweep s"].info.run_id}
    assert (runs["b"].info.status, runs["b"].data.tags["error"]) == ("FAILED", "it broke")
    assert runs["a"].info.experiment_id != runs["c"].info.experiment_id


def test_a_repeated_configuration_gets_a_name_of_its_own(output):
    for name in "abc":
        write_run(output, name, name="same")
        sync(output)
    assert [runs_in(output)[name].info.run_name for name in "abc"] == ["same", "same #2", "same #3"]


def test_the_dashboard_leads_with_the_leaderboard_and_announces_later_sweeps(output, browser):
    def shows_the_leaderboard():
        page.get_by_role("columnheader", name="score").first.wait_for()
        for name in ("selector", "budget", "score"):
            box = page.get_by_role("columnheader", name=name).first.bounding_box()
            assert box["x"] + box["width"] < LAPTOP["viewport"]["width"]

    jobs = [write_run(output, f"s-{b}", sweep="s", budget=b, loss=0.5 - b) for b in (0.25, 0.5)]
    report_sweep(output / "sweeps/s", jobs)
    with dashboard(output) as (server, address):
        page = browser.new_page(**LAPTOP)
        page.goto(address)
        page.get_by_text("oxford (retrieval)").first.click()
        shows_the_leaderboard()
        page.reload()
        shows_the_leaderboard()
        page.get_by_text("sweep s").first.click()
        page.get_by_text("Try graph, 50%").wait_for()
        page.go_back()
        shows_the_leaderboard()
        page.goto(f"{address}/#/experiments/1/runs?compareRunsMode=CHART")
        page.get_by_text("Trade-off").wait_for()
        page.locator(".js-plotly-plot").first.wait_for()
        assert page.locator(".js-plotly-plot").count() <= 3

        write_run(output, "later", benchmark="fedcba98")
        sync(output)
        assert any("fedcba98" in line for line in server.stdout)
        assert server.stdout.readline().split() == [f"{address}/#/experiments/2/runs"]
    sweep = runs_in(output)["sweep s"]
    assert (sweep.data.metrics["score"], sweep.data.params["budget"]) == (pytest.approx(0.7), "0.5")
    files = {file.path for file in client_of(output).list_artifacts(sweep.info.run_id)}
    assert files == {"report.html", "oxford-01234567.png"}


def test_old_runs_are_not_read_again_and_lost_receipts_make_no_duplicate(output):
    old = write_run(output, "a").folder / "result.json"
    sync(output)
    shutil.rmtree(output / ".mlflow")
    assert sync(output) == []
    old.write_text("damaged")
    assert sync(output) == []
    assert statuses(output) == ["FINISHED"]


def test_a_damaged_run_is_named_and_the_others_are_sent(output):
    (write_run(output, "a").folder / "result.json").write_text("{")
    write_run(output, "b")
    write_run(output, ".partial-c")
    (warning,) = sync(output)
    assert str(Path("a", "result.json")) in warning
    assert set(runs_in(output)) == {"b"}


@pytest.mark.parametrize("step", ["create_run", "set_terminated", "log_batch", "log_artifacts"])
@pytest.mark.parametrize("sweep", ["", "s"])
def test_a_sync_that_died_at_any_step_is_completed(output, monkeypatch, step, sweep):
    def die(*args, **kwargs):
        raise KeyboardInterrupt

    write_run(output, "a", sweep=sweep)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(type(client_of(output)), step, die)
        sync(output)
    assert sync(output) == []
    assert statuses(output) == ["FINISHED"] * (2 if sweep else 1)
    run = runs_in(output)["a"]
    assert run.data.metrics["map"] == pytest.approx(0.7)
    assert len(client_of(output).list_artifacts(run.info.run_id, "pictures")) == 1


def test_a_deleted_experiment_does_not_block_new_runs(output):
    write_run(output, "a")
    sync(output)
    client_of(output).delete_experiment(runs_in(output)["a"].info.experiment_id)
    write_run(output, "b")
    assert sync(output) == []
    assert set(runs_in(output)) == {"b"}


def test_four_processes_share_a_new_folder_in_silence(tmp_path):
    for name in "abcd":
        write_run(tmp_path, name, sweep="s")
    command = [sys.executable, "-c", SYNC, tmp_path]
    processes = [subprocess.Popen(command, stderr=subprocess.PIPE) for _ in range(4)]
    assert [process.communicate()[1] for process in processes] == [b""] * 4
    assert [process.returncode for process in processes] == [0] * 4
    assert statuses(tmp_path) == ["FINISHED"] * 5


def test_a_silent_server_costs_seconds_and_its_password_stays_secret(output, monkeypatch):
    write_run(output, "a")
    with listen(0) as silent:
        address = f"http://me:secret@127.0.0.1:{silent.getsockname()[1]}"
        monkeypatch.setenv("MLFLOW_TRACKING_URI", address)
        monkeypatch.setenv("MLFLOW_HTTP_REQUEST_TIMEOUT", "1")
        started = time.monotonic()
        (warning,) = sync(output)
    assert time.monotonic() - started < 15
    assert "keysieve sync" in warning and "secret" not in warning
    assert "MLFLOW_HTTP_REQUEST_MAX_RETRIES" not in os.environ


def test_the_dashboard_serves_a_moved_folder_and_takes_runs_that_missed_it(
    output, tmp_path, monkeypatch
):
    write_run(output, "a")
    sync(output)
    run_id = runs_in(output)["a"].info.run_id
    moved = output.rename(tmp_path / "moved 100% ?")

    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        port = closed.getsockname()[1]
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{port}")
        write_run(tmp_path / "elsewhere", "late")
        assert len(sync(tmp_path / "elsewhere")) == 1

    with dashboard(moved, port) as (server, address):
        with urllib.request.urlopen(
            f"{address}/get-artifact?run_id={run_id}&path=config.yaml"
        ) as r:
            assert r.read() == b"seed: 0\n"
        assert sync(tmp_path / "elsewhere") == []
        assert set(runs_in(moved)) == {"a", "late"}
        with pytest.raises(KeysieveError, match="--port"):
            listen(port)
        server.send_signal(signal.SIGTERM)
        server.wait(20)
    listen(port).close()


@contextmanager
def tracking_server(folder):
    """MLflow's own server on loopback, which also takes the artifacts."""
    with listen(0) as free:
        address = f"http://127.0.0.1:{(port := free.getsockname()[1])}"
    command = [sys.executable, "-m", "mlflow", "server", "--port", str(port), "--workers", "1"]
    command += ["--backend-store-uri", LocalStore(folder).uri]
    quiet = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "MLFLOW_DISABLE_TELEMETRY": "true"}
    quiet["MLFLOW_MODEL_CATALOG_URI"] = ""
    server = subprocess.Popen(command, cwd=folder, env=os.environ | quiet, start_new_session=True)
    try:
        for _ in range(600):
            assert server.poll() is None
            with suppress(OSError):
                urllib.request.urlopen(f"{address}/health", timeout=120).close()
                break
            time.sleep(0.2)
        yield address
    finally:
        os.killpg(server.pid, signal.SIGKILL)
        server.wait()


def test_a_real_server_gets_each_run_in_the_experiment_that_was_named(
    shell, small, tmp_path, empty_store, monkeypatch
):
    from mlflow import MlflowClient

    def names_in(experiment):
        runs = client.search_runs([client.get_experiment_by_name(experiment).experiment_id])
        return {run.info.run_name.partition(" 20")[0]: run.info for run in runs}

    (remote := tmp_path / "remote").mkdir()
    shutil.copy(empty_store.database, remote)
    options = *small["vgg"], "controls=[]", "pictures=1"
    keysieve.evaluate(*options, "name=earlier", mlflow=False)
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "/Users/a b/first")
    keysieve.evaluate(*options, "name=first", mlflow=False)
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "/Shared/second")
    with tracking_server(remote) as address:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", address)
        shell("-m", *options, "name=own", "mlflow_experiment=2024, 1.10")
        client = MlflowClient(address)
        assert names_in("/Users/a b/first").keys() == {"first"}
        assert names_in("/Shared/second").keys() == {"earlier"}
        runs = names_in("2024, 1.10")
        assert {name: run.status for name, run in runs.items()} == dict.fromkeys(
            ("own", "sweep"), "FINISHED"
        )
        assert 0 < client.get_run(runs["own"].run_id).data.metrics["precision"] <= 1
        files = {file.path for file in client.list_artifacts(runs["own"].run_id)}
        assert files == {"result.json", "config.yaml", "items.csv", "pictures"}
    assert not (tmp_path / "outputs/mlflow.db").exists()
