import os
import shutil

import numpy as np
import pytest
import tifffile
from files import greys, save, save_all, stack

from morphogen import MorphogenError, ReadOptions, load


def test_folders_are_read_in_natural_order_whatever_the_spelling(tmp_path):
    save_all(tmp_path, {"é 10/t10.PNG": 30, "é 10/t2.png": 20, "é 10/T1.png": 10, "é 2/1.JPG": 128})
    dataset = load(tmp_path)
    assert list(greys(dataset).items()) == [("é 2", [128]), ("é 10", [10, 20, 30])]
    assert dataset[1].times.tolist() == [1, 2, 10]
    assert not dataset.timed


def test_clutter_and_duplicate_folders_do_not_double_frames(tmp_path):
    save_all(tmp_path, {f"{folder}/t{t}.png": t for folder in ("a", "a/F0", "b") for t in (1, 2)})
    for name in (".DS_Store", "a/Thumbs.db", "a/._t1.png", "a/notes.txt"):
        (tmp_path / name).write_text("clutter")
    save_all(tmp_path, {"logo.png": 9, "b/overview.png": 9})
    dataset = load(tmp_path)
    assert greys(dataset) == {"a": [1, 2], "b": [1, 2]}
    assert all(name in " ".join(dataset.notes) for name in ("a/F0", "logo.png", "overview.png"))


@pytest.mark.parametrize(
    "name", ["w{s}_{t}.png", "w{s}_t{t:03d}.png", "images/w{s}-{t}.png", "w{s} ({t}).png"]
)
def test_flat_folder(tmp_path, name):
    save_all(tmp_path, {name.format(s=s, t=t): 100 * s + t for s in (1, 2) for t in (1, 2, 10)})
    assert greys(load(tmp_path)) == {"w1": [101, 102, 110], "w2": [201, 202, 210]}


def test_timestamps_in_names_become_hours(tmp_path):
    save_all(tmp_path, {"a/cam_2024-03-01_23-30-00.png": 1, "a/cam_2024-03-02_01-00-00.png": 2})
    assert load(tmp_path)[0].times.tolist() == [0, 1.5]


def test_pattern_gives_every_role(tmp_path):
    save_all(tmp_path, {"10h_ripe_p1_x_A.png": 2, "9h_green_p1_x_A.png": 1, "other1.png": 3})
    pattern = r"(?P<hours>\d+)h_(?P<stage>\w+?)_(?P<group>p\d)_(?P<sequence>\w)_(?P<grade>\w)"
    dataset = load(tmp_path, read=ReadOptions(pattern=pattern))
    (only,) = dataset
    assert (only.name, only.group, only.grades) == ("x", "p1", {"grade": "A"})
    assert (only.times.tolist(), list(only.stages)) == ([9, 10], ["green", "ripe"])
    assert "other1.png" in dataset.notes[0]


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ("(", "not a regular expression"),
        ("(?P<well>.)", "group 'well'"),
        ("zzz", "matches no file"),
    ],
)
def test_bad_patterns(tmp_path, pattern, message):
    with pytest.raises(MorphogenError, match=message):
        load(save_all(tmp_path, {"a_1.png": 1}), read=ReadOptions(pattern=pattern))


def test_a_pattern_may_only_add_labels(tmp_path):
    for name in ("p1_x_A", "p1_y_B"):
        tifffile.imwrite(tmp_path / f"{name}.tif", stack([1, 2]))
    dataset = load(tmp_path, read=ReadOptions(pattern=r"(?P<group>p\d)_\w_(?P<grade>\w)"))
    assert [(len(s), s.group, s.grades["grade"]) for s in dataset] == [
        (2, "p1", "A"),
        (2, "p1", "B"),
    ]


def test_one_tiff_for_each_time_point_is_a_frame(tmp_path):
    (tmp_path / "a").mkdir()
    for t in (1, 2, 3):
        tifffile.imwrite(
            tmp_path / f"a/t{t}.tif", stack([t, 50]), imagej=True, metadata={"axes": "CYX"}
        )
    dataset = load(tmp_path)
    assert greys(dataset) == {"a": [1, 2, 3]}
    assert dataset.pixels.channels == 2


def test_sequences_of_1_to_700_frames(tmp_path):
    tifffile.imwrite(tmp_path / "long.tif", stack(np.arange(700) % 256))
    tifffile.imwrite(tmp_path / "single.tif", stack([5])[0])
    assert load(tmp_path, 16).lengths.tolist() == [700, 1]


def test_duplicate_times_name_both_files(tmp_path):
    save_all(tmp_path, {"a_1.png": 1, "a_01.png": 2, "a_2.png": 3, "b_1.png": 1, "b_2.png": 1})
    with pytest.raises(MorphogenError, match=r"a_0?1.png and a_0?1.png .* same time"):
        load(tmp_path)


def test_empty_folder(tmp_path):
    with pytest.raises(MorphogenError, match="holds no images"):
        load(tmp_path)


def test_links_in_a_circle_end(tmp_path):
    save_all(tmp_path, {"a/1.png": 1, "a/2.png": 2})
    os.symlink(tmp_path, tmp_path / "a/loop")
    assert greys(load(tmp_path)) == {"a": [1, 2]}


@pytest.fixture
def nantes(tmp_path):
    for folder, offset in (("embryo_dataset", 0), ("embryo_dataset_F-15", 100)):
        for name in ("AB1-1", "AB1-2", "C-3-1"):
            for n in (1, 2, 3, 10):
                save(tmp_path / folder / name / f"D2013_WELL7_RUN{n}.jpeg", offset + n, quality=100)
    shutil.copytree(tmp_path / "embryo_dataset/AB1-2", tmp_path / "embryo_dataset/AB1-1/F0")
    texts = {
        "embryo_dataset_annotations/AB1-1_phases.csv": "tPB2,2,2\nt9+,3,9\nempty,10,11\n",
        "embryo_dataset_annotations/AB1-2_phases.csv": "t2,1,10\n",
        "embryo_dataset_annotations/C-3-1_phases.csv": "t2,1,12\n",
        "embryo_dataset_grades.csv": "video_name,TE,ICM\nAB1-1,A,NA\nAB1-2,NA,NA\nC-3-1,B,C\n",
        "split0.csv": "AB1-1,train\nAB1-2,train\nC-3-1,test\n",
        "split1.csv": "AB1-1,test\nAB1-2,test\nC-3-1,train\n",
    }
    for name in ("AB1-1", "AB1-2"):
        rows = "".join(f"{n},{n / 4}\n" for n in range(11))
        texts[f"embryo_dataset_time_elapsed/{name}_timeElapsed.csv"] = "frame_index,time\n" + rows
    for name, text in texts.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    return tmp_path


@pytest.mark.parametrize("inside", ["", "embryo_dataset"])
def test_nantes(nantes, inside):
    dataset = load(nantes / inside)
    assert greys(dataset)["AB1-1"] == [1, 2, 3, 10]
    assert list(dataset[0].stages) == ["", "tPB2", "t9+", "empty"]
    assert dataset.stage_names == ["tPB2", "t2", "t9+", "empty"]
    assert [s.times.tolist() for s in dataset] == [[0.25, 0.5, 0.75, 2.5]] * 3
    assert [s.grades for s in dataset] == [{"TE": "A"}, {}, {"TE": "B", "ICM": "C"}]
    assert [s.group for s in dataset] == ["AB1", "AB1", "C"]
    assert not any(dataset[2].stages)
    assert "another time grid; their labels are left out (1): C-3-1" in " ".join(dataset.notes)


def test_nantes_planes_and_splits(nantes):
    assert greys(load(nantes, read=ReadOptions(plane=-15, split="test"))) == {
        "C-3-1": [101, 102, 103, 110]
    }
    assert len(load(nantes, read=ReadOptions(split="1:test"))) == 2
    with pytest.raises(MorphogenError, match="--plane -15 or 0"):
        load(nantes, read=ReadOptions(plane=30))
