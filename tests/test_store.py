"""Decoded frames never change, are decoded once, and do not pile up."""

import io
import os
import shutil
from unittest import mock

import numpy as np
import pytest
import tifffile
from files import greys, save, save_all, specimen
from PIL import Image

from morphogen import ReadOptions, load, prepare
from morphogen.data.formats.files import OpenFiles
from morphogen.data.formats.reader import Reader
from morphogen.data.store import eviction


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("MORPHOGEN_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def source(tmp_path):
    files = {f"{name}/{t}.png": 10 * s + t for s, name in enumerate("bc") for t in (1, 2)}
    return save_all(tmp_path / "source", files)


def opening_nothing():
    refuse = mock.Mock(side_effect=MemoryError("A file was opened."))
    return mock.patch.multiple(Reader, read=refuse), mock.patch.multiple(OpenFiles, lend=refuse)


def test_a_loaded_dataset_outlives_its_cache(cache, source):
    running = load(source)
    before = running.take(running.rows)
    save(source / "a/1.png", 99)
    assert len(load(source)) == 3
    assert np.array_equal(running.take(running.rows), before)
    shutil.rmtree(cache)
    assert np.array_equal(running.take(running.rows), before)


EDITS = {
    "sequences.csv": "sequence,grade,exclude\nb,A,\nc,B,yes\n",
    "onsets.csv": "sequence,stage,onset\nb,early,1\nb,late,2\n",
    "frames.csv": "file,sequence,hours\nc/2.tif,a,1\nc/1.tif,a,2\nb/1.tif,z,0\n",
}


@pytest.mark.parametrize("table", EDITS)
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_editing_a_table_decodes_nothing(cache, tmp_path, table, dtype):
    for s, name in enumerate("bc"):
        for t in (1, 2):
            save(tmp_path / f"data/{name}/{t}.tif", specimen(s, t).astype(dtype))
    load(tmp_path / "data")
    (tmp_path / "data" / table).write_text(EDITS[table])
    no_decoding, no_opening = opening_nothing()
    with no_decoding, no_opening:
        edited = load(tmp_path / "data")
    shutil.rmtree(cache)
    assert edited.digests() == load(tmp_path / "data").digests()


@pytest.mark.usefixtures("windows", "cache")
def test_a_prepared_folder_follows_its_tables_without_decoding(source, tmp_path):
    running = prepare(source, tmp_path / "p")
    (source / "sequences.csv").write_text("sequence,grade\nb,A\n")
    (tmp_path / "p/onsets.csv").write_text("sequence,stage,onset\nc,late,2\n")
    with opening_nothing()[0]:
        dataset = load(tmp_path / "p")
        assert (dataset[0].grades, list(dataset[1].stages)) == ({"grade": "A"}, ["", "late"])
        assert prepare(source, tmp_path / "p")[0].grades == {"grade": "A"}
    assert greys(running) == greys(dataset)
    assert (tmp_path / "p/onsets.csv").exists()


@pytest.mark.usefixtures("windows")
def test_preparing_again_replaces_no_open_file(source, tmp_path):
    prepare(source, tmp_path / "p")
    save(source / "b/3.png", 3)
    assert prepare(source, tmp_path / "p").lengths.tolist() == [3, 2]


def test_old_entries_do_not_pile_up(cache, source, tmp_path):
    gone = save_all(tmp_path / "gone", {"1.png": 1})
    load(gone)
    shutil.rmtree(gone)
    for value in range(3):
        save(source / "b/1.png", value)
        load(source)
    assert len(list(cache.rglob("frames.npy"))) == 1
    for size in range(16, 26):
        load(source, size)
    assert len(list(cache.rglob("frames.npy"))) == eviction.MOST_VARIANTS
    with mock.patch.object(eviction, "MOST_BYTES", 1):
        load(source / "b")
    assert len(list(cache.rglob("frames.npy"))) == 1


def closed(name):
    """As if the folder belonged to someone else. Permissions do not bind an administrator."""
    real = os.open

    def refuse(path, *arguments, **options):
        if os.path.basename(path) == name:
            raise PermissionError(13, "Permission denied")
        return real(path, *arguments, **options)

    return mock.patch("os.open", refuse)


@pytest.mark.skipif(os.scandir not in os.supports_fd, reason="Folders are not opened that way.")
def test_a_closed_folder_is_named_and_skipped(source, tmp_path):
    (source / "lost+found").mkdir()
    with closed("lost+found"):
        assert "skipped (1): lost+found" in prepare(source, tmp_path / "p", size=32).notes[0]
    for name in ("source", "c"):
        with closed(name):
            assert len(load(tmp_path / "p")) == 2


@pytest.mark.parametrize("fate", ["gone", "garbled"])
def test_a_prepared_folder_opens_without_its_table(source, tmp_path, fate, caplog):
    table = tmp_path / "grades.csv"
    table.write_text("sequence,grade\nb,A\n")
    prepare(source, tmp_path / "p", read=ReadOptions(table=table))
    table.unlink() if fate == "gone" else table.write_text("nothing of use")
    assert load(tmp_path / "p")[0].grades == {"grade": "A"}
    assert "as it was prepared" in caplog.text


def saved_again(frames, quality):
    def one(frame):
        file = io.BytesIO()
        Image.fromarray(frame[..., 0]).save(file, "JPEG", quality=quality)
        return np.asarray(Image.open(file))[..., None]

    return np.stack([one(frame) for frame in frames])


COPIES = {
    "the same": lambda frames: frames,
    "saved as JPEG": lambda frames: saved_again(frames, 75),
    "enlarged": lambda frames: frames.repeat(2, 1).repeat(2, 2),
    "dimmed": lambda frames: (frames * 0.8).astype(np.uint8),
    "cut short": lambda frames: frames[2:-1],
}


@pytest.mark.parametrize("kind", COPIES)
def test_copies_join_one_group_and_are_named(embryos, kind):
    originals = list(load(embryos).array())
    dataset = load([*originals, *map(COPIES[kind], originals[:5])])
    assert dataset.groups.tolist() == [*range(24), *range(5)]
    assert "share a group (5): sequence1 = sequence25" in dataset.notes[0]


def test_copies_join_their_groups(tmp_path):
    for name, s in (("a", 0), ("b", 1), ("c", 1), ("d", 2), ("e", 3)):
        frames = np.stack([specimen(s, t) for t in range(5)])
        tifffile.imwrite(tmp_path / f"{name}.tif", frames)
    (tmp_path / "sequences.csv").write_text("sequence,group\na,P1\nb,P1\nc,P2\nd,P2\ne,P3\n")
    assert [sequence.group for sequence in load(tmp_path)] == ["P1"] * 4 + ["P3"]


def test_a_folder_of_version_1_opens_with_and_without_its_source(released, tmp_path):
    fresh = load(released.embryos)
    assert load(released.prepared).digests() == fresh.digests()
    moved = shutil.copytree(released.prepared, tmp_path / "p")
    manifest = moved / "morphogen.json"
    manifest.write_text(manifest.read_text().replace(released.embryos.name + '"', 'gone"'))
    assert load(moved).digests() == fresh.digests()
    assert load(moved).folder == moved


def test_deep_data_gives_the_digests_of_version_1(released, tmp_path):
    rng = np.random.default_rng(0)
    for s in range(3):
        frames = np.stack([specimen(s, t).repeat(8, 0).repeat(8, 1) for t in range(5)])
        tifffile.imwrite(tmp_path / f"{s}.tif", rng.poisson(frames * 9.0).astype(np.uint16))
    code = "import sys, morphogen; print(morphogen.load(sys.argv[1]).digests())"
    assert str(load(tmp_path).digests()) in released.python(code, tmp_path)
