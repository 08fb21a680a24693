"""What the tests of the user's commands share: small photographs, and ways to run a command."""

import os
import subprocess
import sys

import cv2
import numpy as np
import pytest

from keysieve.api import Photo, benchmark_photographs, fit_within, resize, size_of
from keysieve.cli import main


def picture(number, size=256):
    """An embedded photograph, small and in BGR."""
    image = Photo("", benchmark_photographs()[number]).load(color=True)[..., ::-1].copy()
    return resize(image, fit_within(size_of(image), size))


def turned(image, degrees=12):
    """Another view of an image, and the 2x3 map to it."""
    width, height = size_of(image)
    turn = cv2.getRotationMatrix2D((width / 2, height / 2), degrees, 1.05)
    return cv2.warpAffine(image, turn, (width, height)), turn


def save(path, image):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(cv2.imencode(path.suffix, image)[1].tobytes())
    return path


def objects(folder, count=3):
    """Two views of each of `count` objects, as <object>/<view>.png."""
    for number in range(count):
        save(folder / f"{number}" / "a.png", picture(number))
        save(folder / f"{number}" / "b.png", turned(picture(number))[0])
    return folder


def save_tagged(path, upright, orientation):
    """Save a grey image so that its EXIF orientation turns it upright; gives the stored pixels."""
    from PIL import Image, ImageOps

    inverse = {6: 8, 8: 6}.get(orientation, orientation)
    image = Image.fromarray(upright)
    image.getexif()[0x0112] = inverse
    stored = np.array(ImageOps.exif_transpose(image))
    exif = Image.Exif()
    exif[0x0112] = orientation
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(stored).save(path, exif=exif, quality=98)
    return stored


class Shell:
    """Runs commands in this process."""

    def __init__(self, capsys):
        self._capsys = capsys

    def __call__(self, *arguments, status=0):
        self._capsys.readouterr()
        returned = main([str(argument) for argument in arguments])
        out, err = self._capsys.readouterr()
        assert returned == status, out + err
        return out + err

    def refuses(self, *arguments):
        return self(*arguments, status=1)


def python(*arguments, cwd, path=None, status=0):
    """Run a new interpreter, which writes bytecode as a user's does; gives all that it prints."""
    environment = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}
    if path is not None:
        environment["PYTHONPATH"] = str(path)
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


@pytest.fixture
def shell(capsys, tmp_path, monkeypatch):
    """Commands run in an empty folder, and forget any --plugin afterwards."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("KEYSIEVE_PLUGINS", "")
    return Shell(capsys)
