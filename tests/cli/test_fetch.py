"""`keysieve fetch` against a mirror on loopback."""

import argparse
import hashlib
import io
import pickle
import tarfile
import threading
import zipfile
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from keysieve.cli import downloads as fetch
from keysieve.cli import fetch as command
from keysieve.core.errors import KeysieveError
from keysieve_plugins.datasets import HPatches, Oxford, Paris, RevisitedOxford, Vgg

IDENTITY = b"1 0 0\n0 1 0\n0 0 1\n"


@pytest.fixture
def served(tmp_path):
    (tmp_path / "served").mkdir()
    return tmp_path / "served"


@pytest.fixture
def run(tmp_path, served, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = partial(SimpleHTTPRequestHandler, directory=served)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        parser = argparse.ArgumentParser()
        command.add_arguments(parser)
        mirror = f"http://127.0.0.1:{server.server_port}"
        options = ["--to", str(tmp_path / "my data"), "--mirror", mirror]
        yield lambda name: command.run(parser.parse_args([name, *options]))
        server.shutdown()


def write_tar(path, files):
    with tarfile.open(path, "w:gz") as tar:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            if isinstance(content, str):
                member.type, member.linkname = tarfile.SYMTYPE, content
                tar.addfile(member)
            else:
                member.size = len(content)
                tar.addfile(member, io.BytesIO(content))


def lists(landmark, query, ok):
    files = {"query": query + b" 0 0 9 9", "good": b"", "ok": ok, "junk": b""}
    return {f"{landmark}_1_{kind}.txt": content for kind, content in files.items()}


def expect_served_checksums(monkeypatch, served, name):
    parts = tuple(
        replace(part, sha256=hashlib.sha256((served / part.file_name).read_bytes()).hexdigest())
        for part in fetch.SETS[name].parts
    )
    monkeypatch.setitem(fetch.SETS, name, replace(fetch.SETS[name], parts=parts))


def test_vgg_checks_its_checksum_and_resumes(run, served, tmp_path, monkeypatch, capsys):
    for part in fetch.SETS["vgg"].parts:
        write_tar(served / part.file_name, {"img1.ppm": b"", "img2.ppm": b"", "H1to2p": IDENTITY})
    root = tmp_path / "my data/vgg"
    with pytest.raises(KeysieveError, match=r"graf\.tar\.gz.*checksum"):
        run("vgg")
    assert not (root / "graf").exists()

    expect_served_checksums(monkeypatch, served, "vgg")
    (served / "bark.tar.gz").unlink()
    assert run("vgg") == 0
    assert len(Vgg(str(root)).load(0).pairs) == 8
    output = capsys.readouterr().out
    assert "Terms:" in output
    assert output.endswith(f"keysieve dataset=vgg 'dataset.root={root}'\n")
    assert not list(root.rglob("*.gz"))


def test_hpatches(run, served, tmp_path, monkeypatch):
    with zipfile.ZipFile(served / "hpatches-sequences-release.zip", "w") as archive:
        for name in ("1.ppm", "2.ppm", "H_1_2"):
            archive.writestr(f"hpatches-sequences-release/v_a/{name}", IDENTITY)
    expect_served_checksums(monkeypatch, served, "hpatches")
    run("hpatches")
    assert len(HPatches(str(tmp_path / "my data/hpatches"), subset="viewpoint").load(0).pairs) == 1


def test_oxford_and_revisited_share_their_images(run, served, tmp_path):
    write_tar(served / "oxbuild_images-v1.tgz", {"keble_1.jpg": b"x", "keble_2.jpg": b"x"})
    write_tar(served / "gt_files_170407.tgz", lists("keble", b"oxc1_keble_1", b"keble_2"))
    gnd = [{"bbx": [0, 0, 9, 9], "easy": [0], "hard": [], "junk": []}]
    content = {"imlist": ["keble_2"], "qimlist": ["keble_1"], "gnd": gnd}
    (served / "gnd_roxford5k.pkl").write_bytes(pickle.dumps(content))
    run("oxford")
    (served / "oxbuild_images-v1.tgz").unlink()
    run("roxford")
    for dataset in (Oxford, RevisitedOxford):
        (query,) = dataset(str(tmp_path / "my data/oxford")).load(0).queries
        assert query.positives == {"images/keble_2.jpg"}


def test_paris(run, served, tmp_path):
    for n in (1, 2):
        write_tar(served / f"paris_{n}-v1.tgz", {f"paris/louvre/paris_louvre_{n}.jpg": b"x"})
    write_tar(served / "paris_120310.tgz", lists("louvre", b"paris_louvre_1", b"paris_louvre_2"))
    run("paris")
    (query,) = Paris(str(tmp_path / "my data/paris")).load(0).queries
    assert query.positives == {"images_2/paris/louvre/paris_louvre_2.jpg"}


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("absent", "404"),
        ("html", "web page"),
        ("truncated", "can't be unpacked"),
        ("escape", "outside its folder"),
        ("large", "holds more than"),
    ],
)
def test_a_bad_download_leaves_nothing(run, served, tmp_path, monkeypatch, fault, cause):
    archive = served / "gt_files_170407.tgz"
    write_tar(archive, {"a": bytes(range(256)) * 99, "../b" if fault == "escape" else "b": b"x"})
    if fault == "absent":
        archive.unlink()
    elif fault == "html":
        archive.write_text("<html>Moved</html>")
    elif fault == "truncated":
        archive.write_bytes(archive.read_bytes()[:350])
    elif fault == "large":
        monkeypatch.setattr(fetch, "MAX_UNPACKED_BYTES", 100)
    with pytest.raises(KeysieveError, match=cause):
        run("oxford")
    assert not [path for path in (tmp_path / "my data").rglob("*") if path.is_file()]


def test_links_are_not_unpacked(tmp_path):
    write_tar(tmp_path / "a.tgz", {"link": str(tmp_path), "link/file": b"x"})
    fetch.unpack(tmp_path / "a.tgz", tmp_path / "out")
    assert not (tmp_path / "file").exists()
    assert (tmp_path / "out/link/file").read_bytes() == b"x"


def test_an_unknown_name(run):
    with pytest.raises(KeysieveError, match="Did you mean 'oxford'"):
        run("oxfrod")
