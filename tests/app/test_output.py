import io
import os
import resource
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from xml.etree import ElementTree

import pytest
import typst
from PIL import Image
from pypdf import PdfReader

from gridq import output
from qcore import InputError


def encode_image(image_format):
    Image.new("RGB", (3, 2), "red").save(file := io.BytesIO(), image_format)
    return file.getvalue()


def is_expected_image(path):
    Image.open(path).verify()
    return Image.open(path).convert("RGB").tobytes() == b"\xff\0\0" * 6


FORMATS = {
    "svg": (lambda: b"<svg>\n</svg>", lambda path: ElementTree.parse(path).getroot().tag == "svg"),
    "png": (lambda: encode_image("png"), is_expected_image),
    "gif": (lambda: encode_image("gif"), is_expected_image),
    "pdf": (lambda: typst.compile(b"Q"), lambda path: PdfReader(path, True).pages[0].extract_text() == "Q"),
    "tex": (lambda: b"\\relax\n", lambda path: path.read_text().startswith("\\relax\n% gridq")),
    "html": (lambda: b"<!doctype html>", lambda path: path.read_text().startswith("<!doctype html>\n<!--")),
    "csv": (lambda: b"a,b\n1,2\n", lambda path: path.read_bytes() == b"a,b\n1,2\n"),
}


def read_directory(directory):
    return {
        path.relative_to(directory).as_posix(): path.is_file() and path.read_bytes()
        for path in directory.rglob("*")
    }


@contextmanager
def simulate_full_disk():
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (5000, limits[1]))
    try:
        with pytest.raises(InputError, match=r"Cannot write .*too large"):
            yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize("kind", FORMATS)
def test_output_is_valid_and_replaceable_until_edited(tmp_path, kind):
    (make, is_valid), path = FORMATS[kind], tmp_path / f"figure.{kind}"
    for _ in range(2):
        output.write_files({path: (data := make())})
    assert is_valid(path)
    assert path.stat().st_size <= len(data) + output.SIGNATURE_BYTES
    assert list(tmp_path.iterdir()) == [path]

    path.write_bytes(edited := b" " + path.read_bytes())
    with pytest.raises(InputError, match="gridq did not write it"):
        output.write_files({path: data})
    assert path.read_bytes() == edited


def test_a_figure_is_known_on_another_computer_and_with_other_line_ends(tmp_path, monkeypatch):
    output.write_files({(path := tmp_path / "a.svg"): b"<svg>\n</svg>"})
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "elsewhere"))
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    output.write_files({path: b"<svg/>"})
    assert path.read_bytes().startswith(b"<svg/>")


def test_a_link_is_written_through_and_the_mode_is_kept(tmp_path):
    (file := tmp_path / "a.csv").touch(0o600)
    (link := tmp_path / "b.csv").symlink_to(file)
    output.write_files({link: b"new"})
    assert (link.is_symlink(), file.read_bytes(), file.stat().st_mode & 0o777) == (True, b"new", 0o600)
    with pytest.raises(InputError, match="Two outputs"):
        output.check_files(file, link)


def test_a_pipe_is_written_to():
    read_fd, write_fd = os.pipe()
    output.write_files({Path(f"/dev/fd/{write_fd}"): b"a,b\n"})
    os.close(write_fd)
    with os.fdopen(read_fd) as pipe:
        assert pipe.read() == "a,b\n"


def test_a_full_disk_changes_nothing(tmp_path):
    small, large, site = tmp_path / "a.csv", tmp_path / "b.svg", tmp_path / "site"
    output.write_files({small: b"old", large: b"old"})
    output.write_directory(site, {"index.html": b"old", "old.bin": b"old"})
    before = read_directory(tmp_path)
    with simulate_full_disk():
        output.write_files({small: b"new", large: bytes(9000)})
    for directory in site, tmp_path / "new/site":
        with simulate_full_disk():
            output.write_directory(directory, {"index.html": b"new", "new.bin": bytes(9000)})
    assert read_directory(tmp_path) == before


def test_wherever_an_export_is_interrupted_it_is_whole_and_can_be_repeated(tmp_path, monkeypatch):
    old, new = ({"index.html": name.encode(), name: b"part"} for name in ("old.bin", "new.bin"))
    replace = Path.replace
    for last in range(5):

        def interrupted(draft, path, last=last, moves=count()):  # noqa: B008
            if next(moves) == last:
                raise KeyboardInterrupt
            replace(draft, path)

        output.write_directory(tmp_path, old)
        with monkeypatch.context() as patch, suppress(KeyboardInterrupt):
            patch.setattr(Path, "replace", interrupted)
            output.write_directory(tmp_path, new)
        assert (tmp_path / (tmp_path / "index.html").read_text()).exists()
        output.write_directory(tmp_path, new)
        assert read_directory(tmp_path).keys() == {output.MANIFEST, *new}


def test_an_export_replaces_only_its_own_files(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    output.write_directory(tmp_path, {"index.html": b"one", "old.bin": b"old", "edited.bin": b"old"})
    (tmp_path / "edited.bin").write_text("mine")
    output.write_directory(tmp_path, {"index.html": b"two"})
    remaining = {name: data for name, data in read_directory(tmp_path).items() if name != output.MANIFEST}
    assert remaining == {"index.html": b"two", "notes.txt": b"mine", "edited.bin": b"mine"}


@pytest.mark.parametrize("name", ["index.html", "gridq-export.txt"])
@pytest.mark.parametrize("exported_before", [False, True])
def test_a_file_of_the_users_own_stops_the_export(tmp_path, name, exported_before):
    if exported_before:
        output.write_directory(tmp_path, {"index.html": b"one", "run.bin": b"one"})
    (tmp_path / name).write_text("mine")
    before = read_directory(tmp_path)
    with pytest.raises(InputError, match=name):
        output.write_directory(tmp_path, {"index.html": b"two", "run.bin": b"two"})
    assert read_directory(tmp_path) == before


def test_a_generator_tag_does_not_make_a_file_replaceable(tmp_path):
    (path := tmp_path / "run.html").write_text('<meta name="generator" content="gridq">edited')
    with pytest.raises(InputError, match="gridq did not write it"):
        output.write_files({path: b"new"})


def test_drafts_inherit_the_parent_acl_on_windows(tmp_path, monkeypatch):
    """On Windows, `os.mkdir` replaces the inherited ACL if and only if the mode is 0o700."""
    modes, mkdir = [], os.mkdir
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "win32")
        patch.setattr(os, "mkdir", lambda path, mode: (modes.append(mode), mkdir(path, mode)))
        output.write_files({tmp_path / "a.svg": b"<svg/>"})
        output.write_directory(tmp_path / "site", {"index.html": b"page"})
    assert set(modes) == {0o777}


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ("write_files({Path('a.svg'): b'a', Path('b.svg'): b'b'})", {"a.svg", "b.svg"}),
        ("write_directory(Path(), {'index.html': b'a'})", {"index.html", output.MANIFEST}),
    ],
)
def test_sigterm_during_a_write_terminates_the_process_and_leaves_no_draft(tmp_path, call, expected):
    script = f"""
import os, signal
from pathlib import Path
from gridq import output
os.fsync = lambda _: signal.raise_signal(signal.SIGTERM)
output.{call}
"""
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == -signal.SIGTERM
    assert read_directory(tmp_path).keys() == expected
