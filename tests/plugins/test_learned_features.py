"""ALIKED and LightGlue, against kornia's own calls. LightGlue has random weights."""

import os
import shutil
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import cv2
import h5py
import numpy as np
import pytest
from scipy.spatial import KDTree

import keysieve
from keysieve import KeysieveError
from keysieve_plugins.detectors import aliked
from keysieve_plugins.matchers.lightglue import LightGlue
from runs import run
from users import objects, picture, turned

torch = pytest.importorskip("torch")
feature = pytest.importorskip("kornia.feature")

IMAGE = picture(0, 200)


@pytest.fixture(scope="module")
def weights(real_data):
    return str(real_data / "aliked/aliked-n16.pth")


@pytest.fixture(scope="module")
def glue(tmp_path_factory):
    """For ALIKED and SIFT: kornia's network, and its file with the published files' names."""
    made = {}
    for name in ("aliked", "sift"):
        torch.manual_seed(0)
        shape = {"input_dim": 128, "add_scale_ori": name == "sift"}
        net = feature.LightGlue(None, filter_threshold=0.0, **shape).eval()
        state = {}
        for key, tensor in net.named_parameters():
            first, number, kind, *rest = [*key.split("."), ""]
            is_layer = first == "transformers"
            state[".".join([kind, number, *rest[:-1]]) if is_layer else key] = tensor.data
        torch.save(state, path := tmp_path_factory.mktemp("glue") / f"{name}.pth")
        made[name] = net, str(path)
    return made


def matched(name, file, reference, target, device="cpu"):
    matcher = LightGlue(name, file, threshold=0.0)
    matcher.setup(device)
    return matcher.match(reference, target, None)


def test_aliked_is_kornias_on_rgb(weights):
    net = feature.ALIKED("aliked-n16").eval()
    net.load_state_dict(torch.load(weights, weights_only=True))
    with torch.inference_mode():
        [expected] = net(torch.tensor(IMAGE[..., ::-1] / 255).float().permute(2, 0, 1)[None])
    found = keysieve.detect(IMAGE, "aliked", weights=weights, device="cpu")
    assert len(found) > 100
    np.testing.assert_allclose(found.xy, expected.keypoints, atol=1e-3)
    np.testing.assert_allclose(found.descriptors, expected.descriptors, atol=1e-4)
    np.testing.assert_allclose(found.response, expected.keypoint_scores, atol=1e-4)

    double = IMAGE.repeat(2, axis=0).repeat(2, axis=1)
    shrunk = keysieve.detect(double, "aliked", weights=weights, size=200, device="cpu")
    np.testing.assert_allclose(shrunk.xy, 2 * found.xy + 0.5, atol=1e-3)


@pytest.mark.parametrize("shape", [(1, 1), (7, 90), (8, 8), (9, 70), (64, 64)])
def test_aliked_finds_nothing_in_a_blank_image(weights, shape):
    found = keysieve.detect(np.full(shape, 128, np.uint8), "aliked", weights=weights)
    assert found.descriptors.shape == (0, 128)


@pytest.mark.parametrize(
    "options",
    [
        "dataset=warped dataset.views=1 dataset.strength=0.3 selector=balanced",
        "dataset=views dataset.views=1 dataset.queries=1 dataset.strength=0.3 selector=useful",
        "task=pose selector=balanced",
        "task=localization selector=tracks",
        "task=reconstruction selector=tracks",
    ],
)
def test_aliked_serves_every_task(weights, small, tmp_path, options):
    root, cache = small["warped"][1], small["warped"][-1]
    data = ["dataset.rooms=1", "dataset.views=6"] if "task" in options else [root]
    detector = "detector=aliked", f"detector.weights={weights}", "max_size=320"
    result = run(tmp_path, *options.split(), *data, *detector, cache, "budget=0.5", "controls=[]")
    assert result.metrics[result.primary] > 0.3


@pytest.mark.parametrize("name", ["aliked", "sift"])
def test_lightglue_is_kornias(weights, glue, name):
    def theirs(image):
        if name == "aliked":
            found = keysieve.detect(image, "aliked", weights=weights)
            return found, {"keypoints": found.xy, "descriptors": found.descriptors}
        points, rows = cv2.SIFT_create().detectAndCompute(image, None)
        return keysieve.detect(image, "sift"), {
            "keypoints": cv2.KeyPoint.convert(points) - 0.25,
            "descriptors": np.sqrt(rows / rows.sum(axis=1, keepdims=True)),
            "scales": [point.size for point in points],
            "oris": [point.angle * np.pi / 180 for point in points],
        }

    (net, file), images = glue[name], (IMAGE[:150], turned(IMAGE)[0])
    features, given = zip(*map(theirs, images), strict=True)
    data = {
        f"image{n}": {k: torch.tensor(np.array(v)).float()[None] for k, v in arrays.items()}
        | {"image": torch.empty(1, 1, *images[n].shape[:2])}
        for n, arrays in enumerate(given)
    }
    with torch.inference_mode():
        expected = net(data)
    indices, confidences = matched(name, file, *features)
    assert len(indices) > 1
    np.testing.assert_array_equal(indices, expected["matches"][0])
    np.testing.assert_allclose(confidences, expected["scores"][0], rtol=1e-3)


def test_hlocs_lightglue_can_read_an_export(shell, tmp_path, weights, glue):
    """hloc gives its matcher every array of an image, with the descriptors transposed."""
    objects(tmp_path / "photos", 1)
    options = "detector=aliked", f"detector.weights={weights}", "selector=balanced", "budget=60"
    shell("select", "photos", *options, "--to", "a.h5")
    shell(
        "select",
        "photos",
        "detector=imported",
        "detector.path=a.h5",
        "selector=all",
        "--to",
        "b.h5",
    )
    net, file = glue["aliked"]
    images = [cv2.imread(f"photos/0/{view}.png") for view in "ab"]
    kept = [keysieve.extract(image, 60, detector="aliked", weights=weights) for image in images]
    for export in ("a.h5", "b.h5"):
        with h5py.File(export) as stored:
            data = {
                f"image{n}": {
                    key: torch.from_numpy(array[()]).float()[None] for key, array in group.items()
                }
                for n, group in enumerate(stored["0"].values())
            }
        for arrays in data.values():
            arrays["descriptors"] = arrays["descriptors"].transpose(-1, -2)
        with torch.inference_mode():
            rows = net(data)["matches"][0]
        ends = data["image0"]["keypoints"][0][rows[:, 0]].tolist()
        expected = kept[0].xy[matched("aliked", file, *kept).indices[:, 0]].tolist()
        assert ends and sorted(ends) == sorted(expected)


def test_lightglue_takes_its_kind_from_the_detector(small, glue, tmp_path):
    options = *small["vgg"], "matcher=lightglue", "selector=strongest", "budget=40", "controls=[]"
    options += "apply_to=both", "matcher.threshold=0"
    result = run(tmp_path, *options, f"matcher.weights={glue['sift'][1]}")
    assert result.config["matcher"]["features"] == "sift" and result.metrics["matches"] > 0
    with pytest.raises(KeysieveError, match="not for detector=kaze"):
        run(tmp_path, *options, "detector=kaze")
    with pytest.raises(KeysieveError, match="does not hold this network's weights"):
        run(tmp_path, *options, f"matcher.weights={glue['aliked'][1]}")
    as_aliked = "matcher.features=aliked", f"matcher.weights={glue['aliked'][1]}"
    with pytest.raises(KeysieveError, match="descriptors of 128 numbers"):
        run(tmp_path, *options, "detector=kaze", *as_aliked)


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (self.path,)


def test_bad_weights_are_named_and_run_no_code(weights, tmp_path):
    torch.save({"a": Trap(str(tmp_path / "ran"))}, tmp_path / "trap.pth")
    torch.save({}, tmp_path / "empty.pth")
    (tmp_path / "page.pth").write_text("<html>")
    for name in ("trap.pth", "empty.pth", "page.pth", "absent.pth"):
        with pytest.raises(KeysieveError, match=name):
            keysieve.detect(IMAGE, "aliked", weights=str(tmp_path / name))
    assert not (tmp_path / "ran").exists()
    with pytest.raises(KeysieveError, match="does not hold this network's weights"):
        keysieve.detect(IMAGE, "aliked", weights=weights, model="t16")


def test_published_weights_are_fetched_once_and_key_the_cache(
    weights, small, tmp_path, monkeypatch
):
    def detected():
        options = "detector=aliked", "max_size=96", "controls=[]", "cache=null"
        return "features" in run(tmp_path, *small["vgg"], *options).provenance["computed"]

    shutil.copyfile(weights, tmp_path / "aliked-n16.pth")
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    monkeypatch.setattr(
        aliked, "PUBLISHED", f"http://127.0.0.1:{server.server_port}/aliked-{{}}.pth"
    )
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with server:
        assert detected()
        with pytest.raises(KeysieveError, match=r"could not be downloaded.*detector\.weights=FILE"):
            keysieve.detect(IMAGE, "aliked", model="t16")
        server.shutdown()
    assert not detected()
    state = torch.load(weights, weights_only=True)
    state["conv1.weight"] *= 1.01
    torch.save(state, tmp_path / "home/keysieve/aliked-n16.pth")
    assert detected()


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_gpu_finds_and_matches_what_the_processor_does(weights, glue):
    views = IMAGE, turned(IMAGE)[0]
    found = [keysieve.detect(view, "aliked", weights=weights, device="cpu") for view in views]
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.max_memory_allocated()
    on_gpu = keysieve.detect(IMAGE, "aliked", weights=weights)
    assert torch.cuda.max_memory_allocated() > before
    gaps, rows = KDTree(on_gpu.xy).query(found[0].xy)
    cosines = (on_gpu.descriptors[rows] * found[0].descriptors).sum(axis=1)
    assert np.mean((gaps < 0.05) & (cosines > 0.999)) > 0.97

    expected = matched("aliked", glue["aliked"][1], *found).indices
    np.testing.assert_array_equal(matched("aliked", glue["aliked"][1], *found, "cuda")[0], expected)
