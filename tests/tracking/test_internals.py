"""What keysieve relies on in MLflow beyond its public API."""

import json
import os
import shutil
from importlib.util import find_spec
from pathlib import Path

import pytest

from keysieve.tracking import internals
from keysieve.tracking.store import LocalStore


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    store = LocalStore(tmp_path_factory.mktemp("store"))
    store.create()
    return store


def client_of(store):
    from mlflow import MlflowClient

    return MlflowClient(store.uri)


def test_a_new_store_keeps_its_artifacts_in_its_own_folder(store):
    assert client_of(store).get_experiment("0").artifact_location == f"{store.artifacts_uri}/0"


def test_a_run_can_be_created_already_ended(store):
    client = client_of(store)
    with internals.created_ended("FAILED", 1234):
        ended = client.create_run("0").info.run_id
    assert (client.get_run(ended).info.status, client.get_run(ended).info.end_time) == (
        "FAILED",
        1234,
    )
    assert client.create_run("0").info.status == "RUNNING"


def test_artifacts_follow_a_copied_store(store, tmp_path):
    experiment = client_of(store).create_experiment("moving", store.artifacts_uri)
    run = client_of(store).create_run(experiment).info.run_id
    client_of(store).log_text(run, "kept", "note.txt")
    moved = LocalStore(Path(shutil.copytree(store.output, tmp_path / "moved")))
    internals.follow_move(moved.database, moved.artifacts_uri)
    assert client_of(moved).get_run(run).info.artifact_uri.startswith(moved.artifacts_uri)
    assert [each.path for each in client_of(moved).list_artifacts(run)] == ["note.txt"]


def test_the_server_reads_the_variables_that_are_set_for_it(store, monkeypatch):
    monkeypatch.setattr(os, "environ", os.environ.copy())
    internals.dashboard_app(store.uri, store.artifacts_uri)
    from mlflow import server

    assert os.environ[server.BACKEND_STORE_URI_ENV_VAR] == store.uri
    assert os.environ[server.ARTIFACT_ROOT_ENV_VAR] == store.artifacts_uri


def test_the_dashboard_knows_every_key_of_the_saved_view():
    tags = internals.view_tags({"metrics": ["map", "more"]}, "size", ascending=False)
    [(name, view)] = tags.items()
    wanted = {name.removesuffix("leaderboard"), *json.loads(json.loads(view)["state"])}
    wanted |= {
        "mlflow.workflowType",
        "mlflow.assistant.fab.autoOpenedOnFirstLoad",
        "ExperimentPage",
    }
    for script in (Path(find_spec("mlflow").origin).parent / "server/js/build").rglob("*.js"):
        text = script.read_text("utf-8")
        wanted = {word for word in wanted if word not in text}
    assert not wanted
