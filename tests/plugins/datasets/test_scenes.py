import codecs
import shutil

import cv2
import numpy as np
import pytest

from keysieve import KeysieveError
from keysieve_plugins.datasets.rooms import Rooms
from keysieve_plugins.datasets.scene import Scenes
from runs import photographs, run
from scenes import project, room
from users import save, save_tagged

pycolmap = pytest.importorskip("pycolmap")


def load(root, **options):
    return Scenes(str(root), **options).load(0)


def pose_auc(root, *more):
    quick = "controls=[]", "repeats=1", *more
    result = run(root.parent / "outputs", "dataset=scene", f"dataset.root={root}", *quick)
    return result.metrics["pose_auc_20deg"]


def test_a_room_shows_what_its_poses_and_depths_say():
    [scene] = Rooms(rooms=1, views=5).load(3).scenes
    first, second = scene.images[1:3]
    y, x = np.mgrid[:480, :640].astype(np.float32)
    hit, _, depths = first.photo.source.cast(x, y)
    assert first.depth == pytest.approx(np.median(depths[hit >= 0]), rel=0.03)
    # Carry every pixel of the first view into the second, by a textbook projection.
    seen = np.dstack([(x + 0.5 - 320) / 520, (y + 0.5 - 240) / 520, np.ones_like(x)])
    world = (seen * depths[..., None] - first.pose.translation) @ first.pose.rotation
    there = world @ second.pose.rotation.T + second.pose.translation
    at = (there[..., :2] / there[..., 2:] * 520 + (319.5, 239.5)).astype(np.float32)
    both = (hit >= 0) & (second.photo.source.cast(*np.moveaxis(at, 2, 0))[0] == hit)
    both &= ((at > 1) & (at < (638, 478))).all(axis=2)

    def agreement(shift):
        warped = cv2.remap(second.photo.load(), at + np.float32(shift), None, cv2.INTER_CUBIC)
        return np.corrcoef(warped[both], first.photo.load()[both])[0, 1]

    assert both.mean() > 0.4 and len(np.unique(hit[both])) > 4
    others = map(agreement, [(0.25, 0), (-0.25, 0), (0, 0.25), (0, -0.25)])
    assert agreement((0, 0)) > max(0.98, *others)


def test_rooms_follow_the_seed_and_the_photographs(tmp_path):
    own = Rooms(str(photographs(tmp_path)), rooms=1)
    keys = [
        d.load(seed).photos()[0].key for d, seed in [(own, 0), (own, 0), (own, 1), (Rooms(), 0)]
    ]
    assert keys[0] == keys[1] and len(set(keys)) == 3


def test_every_form_of_one_project_is_the_same_benchmark(tmp_path):
    plain = load(project(tmp_path / "plain"))
    [scene] = plain.scenes
    for ours, true in zip(scene.images, room()[0].images, strict=True):
        np.testing.assert_allclose(np.c_[ours.pose], np.c_[true.pose], atol=1e-9)

    binary = project(tmp_path / "binary", model="text")
    (binary / "sparse/0").mkdir(parents=True)
    pycolmap.Reconstruction(binary / "text").write(binary / "sparse/0")
    shutil.rmtree(binary / "text")
    edited = project(tmp_path / "edited", model="sparse", names="day 1/IMG {}.png")
    text = (edited / "sparse/images.txt").read_text().replace("\n\n", "\r\n").replace("/", "\\")
    (edited / "sparse/images.txt").write_bytes(
        codecs.BOM_UTF8 + text.replace("png", "JPG").encode()
    )
    (edited / "sparse/points3D.txt").unlink()
    renamed = project(tmp_path / "renamed", model="colmap/sparse/0")
    (renamed / "images").rename(renamed / "input")
    for root in binary, edited, renamed, tmp_path / "plain/sparse/0":
        [other] = load(root).scenes
        assert [photo.key for photo in other.photos] == [photo.key for photo in scene.photos]
        assert len(other.pairs) == len(scene.pairs) > 5
        np.testing.assert_allclose(np.c_[other.images[4].pose], np.c_[scene.images[4].pose], 1e-9)


def test_a_folder_of_projects_takes_the_largest_model_of_each(tmp_path):
    project(tmp_path / "b", views=3)
    project(tmp_path / "b", model="sparse/1")
    project(tmp_path / "b/dense", model="sparse", views=3)
    project(tmp_path / "site/a")
    save(tmp_path / "loose.png", room()[1][0])
    data = load(tmp_path)
    assert [(scene.name, len(scene.images)) for scene in data.scenes] == [("b", 6), ("site/a", 6)]
    assert data.scenes[1].photos[0].id == "site/a/00.png"
    assert "loose.png" in data.warnings[0] and "sparse/1" in data.warnings[1]
    assert [scene.name for scene in load(tmp_path, scenes=["b"]).scenes] == ["b"]


@pytest.mark.parametrize(
    "text",
    [
        "a 00.png a 01.png\na 01.png a 03.png\n",
        "My pairs\r\nfirst;second\r\n\r\nA 00.PNG;a 01.png;\r\n# note\r\na 01.png;a 03.png",
        '"a 00.png","a 01.png"\na 01.png\ta 00.png\na 02.png a 02.png\na 01.png, a 03.png',
        "a 00.png a 01.png\nextra.png a 00.png\na 01.png a 03.png\n",
    ],
)
def test_pairs_as_people_save_them(tmp_path, text):
    save(project(tmp_path, names="a {}.png") / "images/extra.png", room()[1][0])
    (tmp_path / "Pairs.txt").write_text(text, "utf-16")
    assert load(tmp_path).scenes[0].pairs == [("a 00.png", "a 01.png"), ("a 01.png", "a 03.png")]
    (tmp_path / "Pairs.txt").write_text("a 00.png a 01.png\na 00.png a 99.png\n")
    with pytest.raises(KeysieveError, match=r"line 2 .* a 99\.png"):
        load(tmp_path)


def test_pairs_and_depths_come_from_the_3d_points_if_there_are_any(tmp_path):
    model = pycolmap.Reconstruction(project(tmp_path) / "sparse/0")
    for number in (1, 6):
        model.image(number).points2D = [pycolmap.Point2D(np.zeros(2))] * 20
    for row in range(20):
        track = pycolmap.Track([pycolmap.TrackElement(number, row) for number in (1, 6)])
        model.add_point3D(np.array([0.0, 0, 4]), track)
    model.write_text(tmp_path / "sparse/0")
    [scene] = load(tmp_path).scenes
    assert scene.pairs == [("00.png", "05.png")]
    assert scene.images[0].depth == pytest.approx(scene.images[0].pose.apply(np.r_[0, 0, 4])[2])


@pytest.mark.parametrize("orientation", [3, 5, 6])
def test_exif_rotation_is_undone_as_colmap_ignores_it(tmp_path, orientation):
    def tagged(path, stored):
        from PIL import Image

        exif = Image.Exif()
        exif[0x0112] = orientation
        path.parent.mkdir(exist_ok=True)
        Image.fromarray(stored).save(path, exif=exif, quality=98)

    assert pose_auc(project(tmp_path / "p", names="{}.jpg", write=tagged)) > 0.9


def test_a_model_of_the_upright_or_the_larger_images_is_put_right(tmp_path):
    upright = project(tmp_path / "p", names="{}.jpg", write=lambda p, i: save_tagged(p, i, 6))
    assert pose_auc(upright) > 0.9
    assert pose_auc(project(tmp_path / "q", camera="PINHOLE 3200 2400 2600 2600 1600 1200")) > 0.9


@pytest.mark.parametrize(
    "lens", ["SIMPLE_RADIAL 320 240 260 160 120 0.4", "FOV 320 240 260 260 160 120 1.1"]
)
def test_distortion_is_undone(tmp_path, lens):
    model, _, _, *params = lens.split()
    camera = pycolmap.Camera(model=model, width=320, height=240, params=[*map(float, params)])
    pixels = np.dstack(np.meshgrid(np.arange(320), np.arange(240))).reshape(-1, 2) + 0.5
    at = (camera.cam_from_img(pixels) * 260 + (159.5, 119.5)).reshape(240, 320, 2).astype("f4")

    def distorted(path, image):
        save(path, cv2.remap(image, at, None, cv2.INTER_CUBIC))

    known = pose_auc(project(tmp_path / "p", camera=lens, write=distorted))
    assert known > 0.9 and known > pose_auc(project(tmp_path / "q", write=distorted)) + 0.05


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda image: image[:200], r"02\.png is 320 x 200.* cropped"),
        (np.rot90, r"02\.png is 240 x 320.* rotated"),
        (lambda image: image[::-1, ::-1], r"doesn't fit 1 image\(s\): 02\.png"),
        (None, r"02\.png"),
    ],
)
def test_an_image_that_the_model_does_not_fit_is_named(tmp_path, change, message):
    root = project(tmp_path / "p")
    (root / "images/02.png").unlink()
    if change:
        save(root / "images/02.png", np.ascontiguousarray(change(room()[1][2])))
    with pytest.raises(KeysieveError, match=message):
        pose_auc(root)
    assert change or pose_auc(root, "skip_unreadable=true") > 0.9


def test_a_damaged_model_is_named(tmp_path):
    model = project(tmp_path) / "sparse/0"
    pycolmap.Reconstruction(model).write(model)
    (model / "images.bin").write_bytes((model / "images.bin").read_bytes()[:150])
    with pytest.raises(KeysieveError, match="sparse/0"):
        load(tmp_path)
    (model / "images.bin").unlink()
    (model / "images.txt").write_text("1 1 0 0 0 0 0 1 00.png\n")
    with pytest.raises(KeysieveError, match=r"images\.txt, line 1"):
        load(tmp_path)


def test_photographs_without_a_model_are_reconstructed_once(tmp_path):
    folder = project(tmp_path / "p") / "images"
    save(folder / "blank.png", np.zeros((240, 320), np.uint8))
    options = "dataset=scene", f"dataset.root={folder}", "task=localization", "controls=[]"
    first = run(tmp_path, *options, "dataset.single_camera=true")
    assert first.metrics["localization_auc_5deg"] > 0.95 and "blank.png" in first.warnings[0]
    assert "reconstruction" in first.provenance["dataset"]["caveats"][0]
    other = run(tmp_path, *options, "dataset.single_camera=true", "detector=orb", "seed=1")
    assert "survey" not in other.provenance["computed"] and other.benchmark == first.benchmark
    with pytest.raises(KeysieveError, match="don't give one"):
        pose_auc(photographs(tmp_path / "unrelated"))
