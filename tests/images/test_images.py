import os
import struct
import time
import zlib

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

import keysieve
from keysieve.core.errors import ImageError, KeysieveError
from keysieve.images.reading import find_images, image_size, read_image
from users import picture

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
        ("a.NEF", b"MM", "Convert it to JPEG"),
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


def spoilt(pixels, value, where):
    pixels = pixels.copy()
    pixels[where] = value
    return pixels


SCENE = cv2.cvtColor(picture(0), cv2.COLOR_BGR2GRAY)
TWELVE_BITS = (SCENE * (4095 / 255)).round().astype(np.uint16)
FLOATS = SCENE.astype(np.float32) / 255
STRAYS = {
    "hot pixel": spoilt(TWELVE_BITS, 65535, np.s_[9, 9]),
    "warm pixel": spoilt(TWELVE_BITS, 5000, np.s_[9, 9]),
    "many hot pixels": spoilt(TWELVE_BITS, np.arange(8000, 65000, 950)[:43], np.s_[9, ::6]),
    "hot column": spoilt(TWELVE_BITS, 30000, np.s_[:, 0]),
    "saturated corner": spoilt(TWELVE_BITS, 65535, np.s_[:12, :12]),
    "one no-data": spoilt(FLOATS, -9999, np.s_[9, 9]),
    "no-data border": spoilt(FLOATS, -9999, np.s_[:12]),
    "least float": spoilt(spoilt(FLOATS, -3.4e38, np.s_[:6]), 9999, np.s_[6:12]),
    "signed": spoilt(TWELVE_BITS.astype(np.int16), -32768, np.s_[:12]),
    "nan": spoilt(FLOATS, np.nan, np.s_[:12]),
}


@pytest.mark.parametrize("name", STRAYS)
def test_stray_values_do_not_set_the_scale(tmp_path, name):
    tifffile.imwrite(tmp_path / "a.tif", STRAYS[name])
    image = read_image(tmp_path / "a.tif")
    assert np.array_equal(image[12:, 1:], SCENE[12:, 1:])
    assert len(keysieve.detect(image)) == pytest.approx(len(keysieve.detect(SCENE)), rel=0.1)


def test_sparse_highlights_and_masks_keep_their_scale(tmp_path):
    y, x = np.mgrid[:100, :100]
    star = (60000 * np.exp(-((x - 50) ** 2 + (y - 50) ** 2) / 50)).astype(np.uint16)
    mask = np.where(x > 90, 65535, 0).astype(np.uint16)
    for pixels in (star, mask):
        tifffile.imwrite(tmp_path / "a.tif", pixels)
        assert difference(read_image(tmp_path / "a.tif"), (pixels / 257).round()) == 0


@pytest.mark.parametrize("compression", [None, "lzw", "zlib"])
@pytest.mark.parametrize(("dtype", "white"), [("u1", 255), ("u2", 4095), (">u2", 65535), ("f4", 1)])
def test_tiffs_in_every_layout(tmp_path, rgb, dtype, white, compression):
    def deep(pixels):
        return (pixels * (white / 255) + (white > 1) / 2).astype(dtype)

    def read(pixels, **layout):
        tifffile.imwrite(tmp_path / "a.tif", pixels, compression=compression, **layout)
        assert image_size(tmp_path / "a.tif") == (128, 96)
        return read_image(tmp_path / "a.tif", color=layout["photometric"] == "rgb")

    infrared = 255 - rgb[..., :2]
    planes = np.moveaxis(deep(np.dstack([rgb, infrared])), 2, 0)
    unspecified = {"photometric": "rgb", "extrasamples": [0]}
    assert np.array_equal(read(planes[:3], photometric="rgb", planarconfig="separate"), rgb)
    assert np.array_equal(read(planes[:4], planarconfig="separate", **unspecified), rgb)
    assert np.array_equal(read(np.moveaxis(planes[:4], 0, 2), **unspecified), rgb)
    assert np.array_equal(read(deep(255 - grey(rgb)), photometric="miniswhite"), grey(rgb))
    bands = read(planes, photometric="minisblack", planarconfig="separate")
    assert np.array_equal(bands, rgb[..., 0])

    alpha = np.broadcast_to(np.where(np.arange(128) < 64, 255, 0), (96, 128))
    shown = np.where(alpha[..., None], rgb, 255)
    for kind, colour in ((2, rgb), (1, rgb * (alpha[..., None] // 255))):
        pixels = deep(np.dstack([colour, alpha]))
        assert np.array_equal(read(pixels, photometric="rgb", extrasamples=[kind]), shown)


@pytest.mark.parametrize("mode", ["1", "P", "CMYK", "YCbCr", "LA"])
def test_tiffs_in_other_colour_spaces_are_turned_once(tmp_path, rgb, mode):
    image = Image.fromarray(rgb).convert(mode)
    exif = Image.Exif()
    exif[0x0112] = 3
    image.save(tmp_path / "a.tif", exif=exif, compression="tiff_lzw")
    expected = grey(np.array(image.convert("RGB")))[::-1, ::-1]
    assert difference(read_image(tmp_path / "a.tif"), expected) < 2


@pytest.mark.parametrize("suffix", ["avif", "HEIC"])
@pytest.mark.parametrize("orientation", [1, 3, 6, 7])
def test_phones_formats(tmp_path, rgb, suffix, orientation):
    if suffix == "HEIC":
        pytest.importorskip("pillow_heif").register_heif_opener()
    stored = Image.fromarray(rgb)
    stored.getexif()[0x0112] = orientation
    upright = np.array(ImageOps.exif_transpose(stored))
    path = tmp_path / f"a.{suffix}"
    stored.save(path, exif=stored.getexif().tobytes(), quality=95)
    assert find_images(tmp_path) == [path]
    assert difference(read_image(path), grey(upright)) < 3
    assert image_size(path) == upright.shape[1::-1]
    path.write_bytes(path.read_bytes()[:-400])
    with pytest.raises(ImageError, match="truncated"):
        read_image(path)


def test_heic_without_its_extra_says_how_to_get_it(tmp_path, monkeypatch):
    monkeypatch.setattr("keysieve.images.reading.find_spec", lambda name: None)
    (tmp_path / "a.heic").write_bytes(b"\0\0\0\x18ftypheic")
    with pytest.raises(ImageError, match=r"a\.heic.*pip install .*heic"):
        read_image(tmp_path / "a.heic")
