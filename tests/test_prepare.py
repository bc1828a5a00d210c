import json
import os
import shutil

import numpy as np
import pytest
from files import greys, save, save_all
from hypothesis import given
from hypothesis import strategies as st
from torch.utils.data import DataLoader

import morphogen
from morphogen import MorphogenError, ReadOptions, load, prepare
from morphogen.data.splits import fold_numbers, split_by_group


@pytest.fixture
def source(tmp_path):
    return save_all(tmp_path / "source", {"a/1.png": 1, "a/2.png": 2, "b/1.png": 3})


def test_prepare_shows_what_it_found_and_leaves_the_source_alone(cli, embryos, tmp_path):
    before = sorted(embryos.rglob("*"))
    status, output, _ = cli("prepare", embryos, "--out", tmp_path / "p", "--size", 32)
    assert status == 0
    assert "24 sequences in 8 groups; 192 frames" in output
    assert output.index("1-cell") < output.index("morula") < output.index("blastocyst")
    assert (tmp_path / "p/frames.csv").read_text() == (embryos / "frames.csv").read_text()
    assert (tmp_path / "p/contact-sheet.png").is_file()
    assert sorted(embryos.rglob("*")) == before


def test_a_stale_cache_is_never_used(source, tmp_path):
    prepare(source, tmp_path / "p")
    assert greys(load(source))["a"] == [1, 2]
    stamp = (source / "a/2.png").stat()
    save(source / "a/2.png", 7)
    os.utime(source / "a/2.png", ns=(stamp.st_atime_ns, stamp.st_mtime_ns))
    assert greys(load(source))["a"] == greys(load(tmp_path / "p"))["a"] == [1, 7]
    (source / "sequences.csv").write_text("sequence,grade\na,B\n")
    assert prepare(source, tmp_path / "p")[0].grades == {"grade": "B"}


def test_a_prepared_folder_opens_without_its_source(source, tmp_path):
    prepare(source, tmp_path / "p")
    shutil.rmtree(source)
    (tmp_path / "p").rename(tmp_path / "moved")
    assert (
        greys(load(tmp_path / "moved"))
        == greys(load(tmp_path / "moved", 32))
        == {"a": [1, 2], "b": [3]}
    )


def test_nothing_of_the_users_is_overwritten(source, tmp_path):
    with pytest.raises(MorphogenError, match="never written to"):
        prepare(source, source / "p")
    with pytest.raises(MorphogenError, match="not overwritten"):
        prepare(source / "a", source / "b")
    prepare(source, tmp_path / "p")
    with pytest.raises(MorphogenError, match="not overwritten"):
        prepare(source, tmp_path / "p", size=32)
    (tmp_path / "p/frames.csv").write_text("my labels")
    with pytest.raises(MorphogenError, match="was edited"):
        load(tmp_path / "p")
    save(source / "b/2.png", 4)
    with pytest.raises(MorphogenError, match="added or edited"):
        prepare(source, tmp_path / "p")


def test_newer_formats_are_refused(source, tmp_path):
    prepare(source, tmp_path / "p")
    manifest = tmp_path / "p/morphogen.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format_version": 99}))
    with pytest.raises(MorphogenError, match="newer Morphogen"):
        load(tmp_path / "p")


def test_arrays_are_data():
    clips = np.random.default_rng(0).integers(255, size=(2, 3, 64, 64), dtype=np.uint8)
    assert np.array_equal(load(clips).array()[..., 0], clips)
    assert load([clips[0], clips[1, :2]], 32).lengths.tolist() == [3, 2]


def test_torch_dataset_batches(embryos):
    batch = next(iter(DataLoader(morphogen.TimeLapseDataset(embryos, frames=5), batch_size=4)))
    assert batch["frames"].shape == (4, 5, 1, 64, 64)
    assert batch["stages"][0].tolist()[::4] == [0, 5]


@given(st.lists(st.integers(0, 20), min_size=1), st.integers(2, 5), st.integers(0, 99))
def test_folds_never_cut_a_group(groups, folds, seed):
    numbers = fold_numbers(np.array(groups), folds, seed)
    assert len(set(zip(groups, numbers, strict=True))) == len(set(groups))
    assert len(set(numbers)) == min(folds, len(set(groups)))


def test_split_keeps_frames_with_their_sequence(embryos):
    training, held_out = split_by_group(load(embryos))
    assert not {s.group for s in training} & {s.group for s in held_out}
    assert np.array_equal(
        held_out.take(held_out.rows), np.concatenate([s.frames for s in held_out])
    )


@pytest.mark.parametrize(
    ("name", "sequences", "frames"),
    [("yeast", 68, 680), ("zebrafish", 10, 590), ("nantes", 3, 1006)],
)
def test_public_sets_need_no_options(real_data, name, sequences, frames):
    dataset = load(real_data / name)
    assert (len(dataset), dataset.lengths.sum(), dataset.pixels.channels) == (sequences, frames, 1)
    if name == "nantes":
        stages = dict(zip(dataset[0].times, dataset[0].stages, strict=True))
        assert [stages[n] for n in (4, 5, 97, 98)] == ["", "tPB2", "tPNf", "t2"]


def test_the_avocado_sheet_equals_the_plain_table(real_data):
    options = ReadOptions(
        table=real_data / "avocado-sheet/Avocado Ripening Dataset.xlsx",
        columns={
            "stage": "Ripening Index Classification",
            "time": "Day of Experiment",
            "group": "Sample",
        },
        pattern=r"_(?P<sequence>\d+)_(?P<sequence2>[ab])_",
    )
    sheet, plain = load(real_data / "avocado/images", 16, options), load(real_data / "avocado", 16)
    assert len(plain) == 766
    for part in ("frames", "times", "stages", "groups"):
        assert sheet.digests()[part] == plain.digests()[part]
    assert [s.name for s in sheet] == [s.name for s in plain]
    assert "without an image (10)" in sheet.notes[0]
