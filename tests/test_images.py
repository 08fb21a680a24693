import os
import struct
import time
import zlib

import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps

from keysieve.errors import ImageError, KeysieveError
from keysieve.images import find_images, image_size, read_image

pytestmark = pytest.mark.filterwarnings("ignore:::PIL.Image", "ignore:::PIL.TiffImagePlugin")


@pytest.fixture
def rgb():
    coarse = np.random.default_rng(0).integers(0, 256, (12, 16, 3), np.uint8)
    return cv2.resize(coarse, (128, 96), interpolation=cv2.INTER_CUBIC)


def grey(rgb):
    return cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)


def difference(a, b):
    assert a.shape == b.shape
    assert a.dtype == np.uint8
    return np.abs(a.astype(int) - b).mean()


@pytest.mark.parametrize("suffix", ["png", "ppm", "bmp", "tif", "webp"])
def test_lossless_formats_give_the_same_pixels(tmp_path, rgb, suffix):
    path = tmp_path / f"a.{suffix}"
    Image.fromarray(rgb).save(path, lossless=True)
    assert np.array_equal(read_image(path, color=True), rgb)
    assert np.array_equal(read_image(path), grey(rgb))
    assert read_image(path).flags.writeable
    assert image_size(path) == (128, 96)


@pytest.mark.parametrize("progressive", [False, True])
def test_jpeg_grey_equals_opencv(tmp_path, rgb, progressive):
    path = tmp_path / "a.jpg"
    Image.fromarray(rgb).save(path, progressive=progressive)
    assert np.array_equal(read_image(path), cv2.imread(str(path), cv2.IMREAD_GRAYSCALE))


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_is_applied_once(tmp_path, rgb, suffix, orientation):
    stored = Image.fromarray(rgb)
    exif = stored.getexif()
    exif[0x0112] = orientation
    upright = np.array(ImageOps.exif_transpose(stored))
    path = tmp_path / f"a.{suffix}"
    stored.save(path, exif=exif, lossless=True, **({"quality": 98} if suffix == "jpg" else {}))
    assert difference(read_image(path), grey(upright)) < 2
    assert image_size(path) == upright.shape[1::-1]


@pytest.mark.parametrize("suffix", ["png", "tif", "pnm"])
@pytest.mark.parametrize("bits", [8, 12, 16])
@pytest.mark.parametrize("color", [False, True])
def test_deep_images_keep_their_contrast(tmp_path, rgb, suffix, bits, color):
    expected = rgb if color else grey(rgb)
    deep = np.round(expected * ((2**bits - 1) / 255)).astype(np.uint16)
    path = tmp_path / f"a.{suffix}"
    assert cv2.imwrite(str(path), deep[..., ::-1] if color else deep)
    assert np.array_equal(read_image(path, color=color), expected)


def test_float_cmyk_and_palette(tmp_path, rgb):
    Image.fromarray(grey(rgb).astype(np.float32) / 255).save(tmp_path / "float.tif")
    Image.fromarray(rgb).convert("CMYK").save(tmp_path / "cmyk.jpg", quality=98)
    Image.fromarray(rgb).quantize(256).save(tmp_path / "palette.png")
    for name in ("float.tif", "cmyk.jpg", "palette.png"):
        assert difference(read_image(tmp_path / name), grey(rgb)) < 8


def test_transparent_pixels_are_white(tmp_path, rgb):
    alpha = np.full(rgb.shape[:2], 255, np.uint8)
    alpha[:, 64:] = 0
    Image.fromarray(np.dstack([rgb, alpha])).save(tmp_path / "a.png")
    image = read_image(tmp_path / "a.png", color=True)
    assert np.array_equal(image[:, :64], rgb[:, :64])
    assert (image[:, 64:] == 255).all()


def test_ppm_with_comments(tmp_path):
    (tmp_path / "a.pgm").write_bytes(b"P5\n# made by hand\n2 1\n# again\n255\n\x01\xfe")
    assert read_image(tmp_path / "a.pgm").tolist() == [[1, 254]]


@pytest.mark.parametrize("suffix", ["jpg", "png", "ppm", "bmp", "gif", "tif", "webp"])
@pytest.mark.parametrize("share", [0.002, 0.5, 0.95])
def test_truncated_files_are_refused_quietly(tmp_path, rgb, capfd, suffix, share):
    path = tmp_path / f"cut.{suffix}"
    Image.fromarray(rgb).save(path)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])
    with pytest.raises(ImageError, match=rf"cut\.{suffix}.*truncated"):
        read_image(path)
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("color", [False, True])
@pytest.mark.parametrize(
    ("suffix", "tail"),
    [("jpg", b"\xff\xd9"), ("jpg", bytes(10**5)), ("png", bytes(10**5))],
    ids=["closed", "zeros", "png-zeros"],
)
def test_half_a_file_with_a_tail_is_refused(tmp_path, rgb, suffix, tail, color):
    path = tmp_path / f"cut.{suffix}"
    Image.fromarray(rgb).save(path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2] + tail)
    with pytest.raises(ImageError, match="truncated"):
        read_image(path, color=color)


def test_a_jpeg_may_end_in_grey_and_carry_a_trailer(tmp_path, rgb):
    rgb[48:] = 128
    path = tmp_path / "a.jpg"
    Image.fromarray(rgb).save(path)
    path.write_bytes(path.read_bytes() + b"a phone's motion clip")
    assert difference(read_image(path), grey(rgb)) < 3


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.jpg", b"<!DOCTYPE HTML>\n<html>302 Found</html>", "HTML page"),
        ("a.jpg", b"", "empty"),
        ("a.jpg", b"\0\0\0\x18ftypheic", "HEIC"),
        ("a.HEIC", b"\0\0\0\x18ftypheic", "Convert it to JPEG"),
        ("a.jpg", None, "No such file"),
    ],
)
@pytest.mark.parametrize("read", [read_image, image_size])
def test_errors_name_the_file_and_cause(tmp_path, name, content, cause, read):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(ImageError, match=f"{name}.*{cause}"):
        read(tmp_path / name)


def png_header(width, height):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = chunk(b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT")


@pytest.mark.parametrize("side", [16_000, 60_000])
def test_the_pixel_limit_is_checked_from_the_header(tmp_path, side):
    (tmp_path / "huge.png").write_bytes(png_header(side, side))
    start = time.process_time()
    with pytest.raises(ImageError, match="limit of 250 megapixels"):
        read_image(tmp_path / "huge.png")
    assert time.process_time() - start < 1


def test_a_200_megapixel_phone_is_within_the_limit(tmp_path):
    (tmp_path / "phone.png").write_bytes(png_header(16_320, 12_240))
    assert image_size(tmp_path / "phone.png") == (16_320, 12_240)


@pytest.mark.parametrize(
    "name", ["照片 (1), é.png", os.fsdecode(b"caf\xe9.png")], ids=["zh", "bytes"]
)
def test_any_file_name(tmp_path, rgb, name):
    Image.fromarray(rgb).save(tmp_path / name)
    (path,) = find_images(tmp_path)
    assert np.array_equal(read_image(path), grey(rgb))


def test_find_images(tmp_path):
    wanted = ["A.JPG", "b/a.png", "b/c/a.png", "only.HEIC"]
    unwanted = ["._A.JPG", ".git/a.png", "__MACOSX/a.png", "Thumbs.db", "A.HEIC", "notes.txt"]
    root = tmp_path / "photos"
    for name in [*wanted, *unwanted, "outputs/.keysieve", "outputs/a.png", "../far/a.png"]:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    (root / "z").symlink_to(tmp_path / "far")
    (root / "b" / "loop").symlink_to(root)
    found = [path.relative_to(root).as_posix() for path in find_images(root)]
    assert found == [*wanted, "z/a.png"]
    with pytest.raises(KeysieveError, match="nowhere does not exist"):
        find_images(tmp_path / "nowhere")


def test_real_files(real_data):
    folder = real_data / "image_formats"
    paths = find_images(folder)
    assert len(paths) >= 30
    for path in paths:
        image = read_image(path)
        assert image.shape[::-1] == image_size(path)
        assert np.ptp(image) > 60, path
        assert difference(image, grey(read_image(path, color=True))) < 2, path
    for first, other in [
        *(("exif/Landscape_1.jpg", f"exif/Landscape_{n}.jpg") for n in (3, 6, 7)),
        ("pillow/g4_orientation_1.tif", "pillow/g4_orientation_6.tif"),
        ("pillow/hopper.png", "pillow/hopper_16bit.pgm"),
        ("pillow/pil_sample_rgb.jpg", "pillow/pil_sample_cmyk.jpg"),
    ]:
        assert difference(read_image(folder / first), read_image(folder / other)) < 10, other
