import json
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import pytest

from morphogen import MorphogenError, storage
from morphogen.storage import Manifest, output_files, output_folder

pytestmark = pytest.mark.usefixtures("windows")


@dataclass(frozen=True, kw_only=True)
class Album(Manifest):
    kind = "album"
    remedy = "Make it again."
    titles: list[str]

    @classmethod
    def migrate(cls, content, version):
        return {"titles": [content["title"]]}


def tree(folder):
    return {
        path.relative_to(folder).as_posix(): path.is_file() and path.read_bytes()
        for path in folder.rglob("*")
    }


def test_what_appears_in_the_output_meanwhile_is_kept(tmp_path):
    with output_folder(tmp_path / "out") as new:
        (new / "result").write_bytes(b"ours")
        (tmp_path / "out/thesis").write_bytes(b"theirs")
    assert tree(tmp_path) == {"out": False, "out/result": b"ours", "out/thesis": b"theirs"}


@pytest.mark.parametrize("there_before", [False, True])
def test_a_name_taken_or_edited_meanwhile_loses_neither_file(tmp_path, there_before):
    if there_before:
        (tmp_path / "table").write_bytes(b"earlier")

    def write():
        with output_folder(tmp_path, replacing=["table"]) as new:
            (new / "table").write_bytes(b"ours")
            (tmp_path / "table").write_bytes(b"theirs")

    with pytest.raises(MorphogenError, match="morphogen-result-1"):
        write()
    assert tree(tmp_path) == {
        "table": b"theirs",
        "morphogen-result-1": False,
        "morphogen-result-1/table": b"ours",
    }


def test_a_failed_command_leaves_nothing(tmp_path):
    with pytest.raises(ZeroDivisionError), output_folder(tmp_path / "a/b") as new:
        (new / "half").write_text(str(1 / 0))
    assert not tree(tmp_path)


@pytest.mark.parametrize("output", [output_folder, output_files, storage.claim])
def test_a_second_writer_is_refused(tmp_path, output):
    def second():
        with output(tmp_path / "out.csv"):
            pass

    with output(tmp_path / "out.csv"), ThreadPoolExecutor() as pool:
        assert "Another command" in str(pool.submit(second).exception())
    assert not tree(tmp_path)


def test_a_refusal_touches_nothing(tmp_path):
    (tmp_path / ".thesis.partial.docx").write_bytes(b"theirs")
    with pytest.raises(MorphogenError, match="exists"), storage.resumable_folder(tmp_path, Album):
        pass
    assert tree(tmp_path) == {".thesis.partial.docx": b"theirs"}


def killed_at(moment, action):
    """Run `action` in a child that dies before its nth change to the disk. Whether it died."""
    changes = iter(range(moment))

    def die(event, _):
        changing = event in ("os.rename", "os.remove", "os.rmdir", "os.mkdir")
        if changing and next(changes, None) is None:
            os._exit(9)

    child = os.fork()
    if not child:
        try:
            sys.addaudithook(die)
            action()
            os._exit(0)
        finally:
            os._exit(1)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert status in (0, 9)
    return status == 9


needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="It forks.")


@needs_fork
def test_a_kill_at_any_moment_leaves_the_old_output_or_the_new(tmp_path):
    def write(folder, title):
        with output_folder(folder, replacing=["morphogen.json", "page"]) as new:
            (new / "page").write_text(title)
            Album(titles=[title]).write(new)

    for moment in range(100):
        folder = tmp_path / str(moment)
        write(folder, "old")
        died = killed_at(moment, lambda folder=folder: write(folder, "new"))
        with storage.claim(folder):
            pass
        assert sorted(os.listdir(folder)) == ["morphogen.json", "page"]
        assert Album.read(folder).titles == [(folder / "page").read_text()]
        if not died:
            break
    assert moment > 5
    assert Album.read(folder).titles == ["new"]


@needs_fork
def test_a_kill_while_weights_are_replaced_leaves_some_that_open(tmp_path):
    weights = tmp_path / "model.safetensors"
    Album(titles=[]).write(tmp_path)
    for moment in range(8):
        storage.write_checked(weights, b"old")
        killed_at(moment, lambda: storage.write_checked(weights, b"new"))
        assert storage.read_checked(weights) in (b"old", b"new")


@needs_fork
def test_writing_files_clears_the_litter_of_others_killed_there(tmp_path):
    def write(name):
        with output_files(tmp_path / name, ".html") as (table, page):
            table.write_text("table")
            page.write_text("page")
            os.mkdir(table.parent / "last")
            os.rmdir(table.parent / "last")

    moment = 0
    while not any(tmp_path.rglob("killed.html")):
        killed_at(moment, lambda: write("killed.csv"))
        moment += 1
    write("next.csv")
    assert sorted(os.listdir(tmp_path)) == ["next.csv", "next.html"]


def test_changed_weights_are_refused(tmp_path):
    weights = tmp_path / "model.safetensors"
    storage.write_checked(weights, b"weights")
    Album(titles=[]).write(tmp_path)
    weights.write_bytes(b"wei\0\0\0\0")
    Album(titles=["again"]).write(tmp_path)
    with pytest.raises(MorphogenError, match=r"model\.safetensors is damaged"):
        storage.read_checked(weights)


def test_manifests_are_versioned_and_migrated(tmp_path):
    manifest = tmp_path / "morphogen.json"
    manifest.write_text(json.dumps({"kind": "album", "format_version": 1, "title": "one"}))
    album = Album.read(tmp_path)
    assert album.titles == ["one"]
    album.write(tmp_path)
    stored = json.loads(manifest.read_text())
    assert stored["format_version"] == 2
    assert stored["morphogen_version"] == storage.morphogen_version()
    assert Album.read(tmp_path) == album


@pytest.mark.parametrize(
    ("content", "named"),
    [
        ('{"kind": "album", "format_version": 2}', "titles"),
        ('{"kind": "album", "format_version": 1}', "title"),
        ('{"kind": "album", "format_version": 2, "titles": [3]}', "titles"),
        ('{"kind": "album", "format_version": "2"}', "format_version"),
        ("[]", "object"),
        ("\0\0", "damaged"),
    ],
)
def test_a_damaged_manifest_is_explained(tmp_path, content, named):
    (tmp_path / "morphogen.json").write_text(content)
    with pytest.raises(MorphogenError, match=f"{named}.*Make it again"):
        Album.read(tmp_path)


def test_a_file_held_briefly_is_waited_for(tmp_path):
    path = tmp_path / "held.json"
    path.write_text("1")
    with path.open() as scanner:
        threading.Timer(0.05, scanner.close).start()
        storage.write_json(path, 2)
    assert path.read_text() == "2"


def test_the_windows_fixture_notices_mapped_files(tmp_path):
    (tmp_path / "a").mkdir()
    np.save(tmp_path / "a/frames.npy", np.zeros(9))
    mapped = np.load(tmp_path / "a/frames.npy", mmap_mode="r")
    if os.path.exists("/proc/self/maps"):
        with pytest.raises(PermissionError):
            (tmp_path / "a").rename(tmp_path / "b")
    del mapped
    (tmp_path / "a").rename(tmp_path / "b")
