"""The cnn encoder: its poolings by hand, and the whole of it on real weights."""

import socket
import sys
from importlib.util import find_spec

import numpy as np
import pytest

from fitted_encoder import BLANK, FittedEncoder, originals
from keysieve.api import Encoder, Features, KeysieveError, Photo, make_plugin
from keysieve.compute.threads import using_threads
from keysieve.stages.models import set_up
from keysieve_plugins.encoders import Cnn, Fusion, _networks
from keysieve_plugins.encoders._backbone import Backbone
from keysieve_plugins.encoders.cnn import bilinear, gem, keypoints_per_cell

needs_timm = pytest.mark.skipif(not find_spec("timm"), reason="needs the extra cnn")
RESNET = {"backbone": "resnet18.a1_in1k", "size": 128}


@pytest.fixture(autouse=True)
def one_blas_thread():
    with using_threads(2):
        yield


def points(*xy):
    return Features(np.float32(xy).reshape(-1, 2), np.zeros((len(xy), 1), np.uint8), (100, 40))


def test_keypoints_fall_in_the_cells_of_the_image_or_of_the_box():
    counts = keypoints_per_cell(points((0, 0), (24, 19), (25, 19), (99.6, 39)), None, 2, 4)
    np.testing.assert_array_equal(counts, [[2, 1, 0, 0], [0, 0, 0, 1]])
    counts = keypoints_per_cell(points((55, 5), (80, 30)), (50, -40, 300, 40), 2, 2)
    np.testing.assert_array_equal(counts, [[1, 0], [0, 1]])


def test_poolings_by_hand():
    cells, counts = np.float32([[1, -2], [3, 0]]), np.float32([2, 1])
    expected = np.cbrt([2 + 27, -16])
    np.testing.assert_allclose(gem(cells, counts, 3), expected / np.hypot(*expected), rtol=1e-6)
    expected = np.array([11**0.5, -2, 8**0.5]) / 23**0.5
    np.testing.assert_allclose(bilinear(cells, counts), expected, rtol=1e-6)


def test_only_pooling_at_keypoints_uses_them():
    assert not Cnn().uses_keypoints() and Cnn(pool="keypoints").uses_keypoints()
    with pytest.raises(KeysieveError, match="use gem or bilinear"):
        make_plugin(Encoder, "cnn", {"features": "fc", "pool": "keypoints"})


def test_without_timm_the_error_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "timm", None)
    with pytest.raises(KeysieveError, match=r'pip install "\.\[cnn\]"'):
        Cnn(backbone="resnet34").check(points())


@needs_timm
class TestOnRealWeights:
    @pytest.mark.parametrize(
        "encoder",
        [
            Cnn(**RESNET, features="fc"),
            Cnn(**RESNET, features="gem"),
            Cnn(**RESNET, features="bilinear"),
            Cnn(**RESNET, features="gem", pool="keypoints"),
            Cnn(**RESNET, features="bilinear", pool="keypoints"),
            Fusion(second_options=RESNET),
        ],
        ids=str,
    )
    def test_turned_copies_find_their_originals(self, encoder):
        assert FittedEncoder(encoder).found() == list(range(6))

    def test_fc_features_equal_timms_own(self):
        import timm
        import torch
        from PIL import Image

        image = originals()[0].source[:128, :128]
        net = _networks.network(RESNET["backbone"], None)
        config = timm.data.resolve_model_data_config(net) | {"input_size": 128, "crop_pct": 1}
        pixels = timm.data.create_transform(**config)(Image.fromarray(image))
        with torch.inference_mode():
            expected = net.forward_features(pixels[None].to(net.fc.weight.device)).mean((0, 2, 3))
        found = FittedEncoder(Cnn(**RESNET, features="fc")).code(Photo("corner", image))["vector"]
        np.testing.assert_allclose(found, (expected / expected.norm()).cpu(), atol=1e-3)

    def test_every_pooling_shares_one_pass(self, tmp_path):
        passes = []
        for more in ({}, {"features": "bilinear"}, {"pool": "keypoints"}):
            fitted = FittedEncoder(Cnn(**RESNET, **more), cache=tmp_path)
            fitted.index()
            passes.append(fitted.workspace.cache.computed["outputs"])
        assert passes == [7, 0, 0]

    def test_one_keypoint_pools_its_own_cell_and_none_pools_nothing(self):
        fitted = FittedEncoder(Cnn(**RESNET, pool="keypoints"))
        context = fitted.context(fitted.photos[0], rows=np.array([40]))
        x, y = ((context.features().xy[0] + 0.5) // 64).astype(int)
        cell = context.output(*fitted.encoder.needs().models)[y, x].astype(float)
        found = fitted.encoder.vector(context.features(), context)
        np.testing.assert_allclose(found, cell / np.linalg.norm(cell), atol=1e-5)
        assert not fitted.code(BLANK)["vector"].any()

    def test_a_boxed_query_is_its_cropped_pixels(self):
        fitted = FittedEncoder(Cnn(**RESNET))
        photo = fitted.photos[0]
        np.testing.assert_array_equal(
            fitted.code(photo, box=(30, 10, 200, 120))["vector"],
            fitted.code(Photo("crop", photo.source[10:120, 30:200]))["vector"],
        )

    def test_weights_on_disk_need_no_connection(self, monkeypatch, capsys):
        _networks.network(RESNET["backbone"], None)
        _networks._load.cache_clear()
        capsys.readouterr()
        attempts = []
        monkeypatch.setattr(socket, "getaddrinfo", lambda *args, **_: attempts.append(args))
        monkeypatch.setattr(socket.socket, "connect", lambda *args: attempts.append(args))
        Cnn(**RESNET).check(points())
        assert not attempts and "Downloading" not in capsys.readouterr().err


@needs_timm
class TestWeightsFiles:
    @staticmethod
    def saved(backbone, file, **options):
        import timm
        import torch

        torch.save(timm.create_model(backbone, **options).state_dict(), file)
        return str(file)

    @pytest.mark.parametrize(
        ("backbone", "grid"),
        [
            ("test_resnet", (3, 4)),
            ("test_vit", (6, 8)),
            ("swin_tiny_patch4_window7_224", (3, 4)),
            ("mixer_s32_224", (7, 7)),
        ],
    )
    def test_each_family_gives_a_map_and_a_vector(self, tmp_path, backbone, grid):
        file = self.saved(backbone, tmp_path / "own.pth", num_classes=3)
        images = [originals()[0].source[:192], np.zeros((1, 1, 3), np.uint8)]
        models = (Backbone(backbone, file, 128, head) for head in (False, True))
        maps, heads = (set_up(model, repr(model), "cpu").run(images) for model in models)
        assert maps[0].shape == (*grid, len(heads[0])) and maps[0].dtype == np.float16
        assert all(np.isfinite(output).all() for output in (*maps, *heads))

    def test_new_weights_in_the_same_file_are_noticed(self, tmp_path):
        codes = []
        for _ in range(2):
            file = self.saved("test_resnet", tmp_path / "own.pth")
            fitted = FittedEncoder(Cnn(backbone="test_resnet", weights=file, size=96))
            codes.append(fitted.code(fitted.photos[0])["vector"])
        assert not np.allclose(*codes)

    def test_refusals(self, tmp_path):
        other = self.saved("test_vit", tmp_path / "other.pth")
        (tmp_path / "page.pth").write_text("<html>")
        for options, message in [
            ({"backbone": "resnet18.a1_in1"}, r"no backbone.*resnet18\.a1_in1k"),
            ({"backbone": "resnat"}, "no backbone 'resnat'"),
            ({"weights": str(tmp_path / "absent.pth")}, "does not exist"),
            ({"backbone": "test_resnet", "weights": other}, r"other\.pth could not be loaded"),
            ({"weights": str(tmp_path / "page.pth")}, r"page\.pth could not be loaded"),
        ]:
            with pytest.raises(KeysieveError, match=message):
                Cnn(**options).check(points())
