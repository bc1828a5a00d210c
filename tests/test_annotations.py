"""Onsets, conditions, predictions and clock times in tables."""

import re
import zipfile

import numpy as np
import openpyxl
import pytest
import tifffile
from files import greys, save_all, stack

from morphogen import MorphogenError, ReadOptions, load, prepare
from morphogen.data.tables import Onset, OnsetTable, read_onsets, write_onsets, write_table

EVERY_TEN = ReadOptions(interval=10)


@pytest.fixture
def data(tmp_path):
    files = {f"embryo{s}/{t}.png": 10 * s + t for s in (1, 2) for t in range(4)}
    return save_all(tmp_path / "data", files)


def stages(dataset):
    return [" ".join(stage or "-" for stage in sequence.stages) for sequence in dataset]


def notes(dataset):
    return "\n".join(dataset.notes)


ONSETS = {
    "wide": "Embryo ID,t2,t3,t4\nembryo1,9.5,18,27.5\nembryo2,10,,21\n",
    "wide with units": "Embryo;t2 (min);t3;t4\nEmbryo 1;570;1080;1650\nEMBRYO2;600;NA;1260\n",
    "wide in frames": "Onsets in frames\nID,t2,t3,t4\nembryo1,1,2,3\nembryo2,1,-,3\n",
    "columns in any order": "sequence,t4,Age,t2,t3\nembryo1,27.5,34,9.5,18\nembryo2,21,29,10,\n",
    "durations": "sequence,t2,t3,t4\nembryo1,9:30,18:00,27:30\nembryo2,10h,x,21 h\n",
    "long": "sequence,stage,onset\nembryo2,t4,21\nembryo1,t2,9.5\nembryo1,t3,18\nembryo1,t4,27.5\n"
    "embryo2,t2,10\nembryo2,t3,\n",
    "long in frames": "sequence,stage,onset,time_unit\nembryo1,t2,1,frames\nembryo1,t3,2,frames\n"
    "embryo1,t4,3,frames\nembryo2,t2,1,frames\nembryo2,t4,3,frames\n",
}


@pytest.mark.parametrize("form", ONSETS)
@pytest.mark.parametrize("place", ["data/onsets.csv", "morphokinetics.csv"])
def test_onsets_label_every_frame(data, form, place):
    (data.parent / place).write_text(ONSETS[form])
    table = None if place.startswith("data") else data.parent / place
    dataset = load(data, read=ReadOptions(table=table, interval=10))
    assert stages(dataset) == ["- t2 t3 t4", "- t2 t2 t4"]
    assert dataset.stage_names == ["t2", "t3", "t4"]
    assert dataset.condition_columns == (["Age"] if "Age" in ONSETS[form] else [])


def test_onsets_in_hours_need_frames_with_times(data):
    (data / "onsets.csv").write_text("sequence,t2 (h),t3 (h)\nembryo1,1,2\n")
    with pytest.raises(MorphogenError, match=r"in hours.*--interval"):
        load(data)


def test_an_onset_table_holds_grades_conditions_and_exclusions(data):
    text = (
        "sequence,sprout,leaf,temperature,TE,exclude\nembryo1,10,30,28,A,\nembryo2,5,9,24,B,yes\n"
    )
    (data / "onsets.csv").write_text(text)
    dataset = load(data, read=EVERY_TEN)
    (only,) = dataset
    assert stages(dataset) == ["- sprout sprout leaf"]
    assert (only.grades, only.conditions) == ({"TE": "A"}, {"temperature": "28"})
    assert "excludes (1): embryo2" in notes(dataset)
    assert [s.excluded for s in load(data, read=EVERY_TEN, keep_excluded=True)] == [False, True]


def test_a_row_out_of_order_is_named_and_not_used(data):
    rows = "embryo1,10,20\nembryo2,25,12\n"
    (data / "onsets.csv").write_text("sequence,t2,t3\n" + rows)
    dataset = load(data, read=EVERY_TEN)
    assert stages(dataset) == ["- t2 t3 t3", "- - - -"]
    assert "out of order, not labelled (1): embryo2" in notes(dataset)


def test_predicted_and_pending_onsets_are_no_labels(data):
    rows = [Onset("embryo1", "a", 0), Onset("embryo1", "b", 2, "predicted", grades={"grade": "A"})]
    rows += [Onset("embryo2", "a", 0, "accepted"), Onset("embryo2", "b", origin="pending")]
    rows += [Onset("embryo2", "c", 3)]
    write_onsets(data / "onsets.csv", OnsetTable("frames", rows))
    assert [row.origin for row in read_onsets(data / "onsets.csv").rows] == [r.origin for r in rows]
    assert (stages(load(data)), load(data).grade_columns) == (["a a - -", "a - - c"], [])
    asked = load(data, read=ReadOptions(use_predicted=True))
    assert (stages(asked)[0], asked[0].grades) == ("a a b b", {"grade": "A"})


PREDICTIONS = {
    "stages": "file,sequence,time,time_unit,stage,origin\n"
    "embryo1/2.png,embryo1,2,frames,a,predicted\nembryo1/3.png,embryo1,3,frames,b,predicted\n",
    "stages of version 1": "file,sequence,time,stage,confidence,note\n"
    "embryo1/2.png,embryo1,2,a,0.9,\nembryo1/3.png,embryo1,3,b,0.9,\n",
    "grades": "sequence,grade,rank,p_A,origin\nembryo1,A,0.1,0.9,predicted\n",
    "grades of version 1": "sequence,grade,group,rank,p_A,note\nembryo1,A,,0.1,0.9,\n",
}


@pytest.mark.parametrize("kind", PREDICTIONS)
@pytest.mark.parametrize("name", ["frames.csv", "Sequences.CSV", "onsets.csv"])
def test_a_models_table_is_used_only_when_it_is_named(data, kind, name):
    (data / name).write_text(PREDICTIONS[kind])
    unasked = load(data)
    assert (unasked.stage_names, unasked.grade_columns, unasked.timed) == ([], [], False)
    assert (unasked.lengths.tolist(), unasked.condition_columns) == ([4, 4], [])
    assert "--use-predicted" in notes(unasked)
    table = (data / name).rename(data.parent / "predicted.csv")
    asked = load(data, read=ReadOptions(table=table))
    assert asked.stage_names + asked.grade_columns in (["a", "b"], ["grade"])
    assert not asked.timed


def test_conditions_are_kept_and_unused_columns_are_named(data, tmp_path):
    rows = [f"embryo{s}/{t}.png,P{s},{t}\n" for s in (1, 2) for t in range(4)]
    (data / "frames.csv").write_text("file,plate,focus\n" + "".join(rows))
    (data / "sequences.csv").write_text("sequence,Traité,date\nembryo1,oui,1 May\n", "utf-8")
    dataset = prepare(data, tmp_path / "p")
    right = [{"plate": "P1", "Traité": "oui", "date": "1 May"}, {"plate": "P2"}]
    assert [sequence.conditions for sequence in dataset] == right
    assert "not used (1): focus" in notes(dataset)
    (data / "frames.csv").unlink()
    (data / "sequences.csv").write_bytes((tmp_path / "p/sequences.csv").read_bytes())
    assert [sequence.conditions for sequence in load(data)] == right


@pytest.mark.parametrize(("groups", "warns"), [("control drug", True), ("P1 P2", False)])
def test_a_group_that_looks_like_a_treatment_gets_a_message(tmp_path, groups, warns):
    save_all(tmp_path, {f"s{s}/1.png": s for s in range(6)})
    rows = [(f"s{s}", groups.split()[s % 2]) for s in range(6)]
    write_table(tmp_path / "sequences.csv", ["sequence", "group"], rows)
    assert ("looks like a treatment" in notes(load(tmp_path))) == warns


def test_only_tables_with_accents_start_with_the_mark_that_excel_needs(tmp_path):
    for name, start in (("é", b"\xef\xbb\xbfa"), ("e", b"a")):
        write_table(tmp_path / "t.csv", ["a"], [[name]])
        assert (tmp_path / "t.csv").read_bytes().startswith(start)


def with_times(data, title, cells, order=range(4)):
    rows = [f"embryo1/{t}.png,a,{cells[t]}\n" for t in order]
    (data / "frames.csv").write_text(f"file,sequence,{title}\n" + "".join(rows))
    return load(data)


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (2, 3, 0, 1), (3, 0, 2, 1)])
@pytest.mark.parametrize(
    ("cells", "hours"),
    [
        (["23:00", "23:30", "00:00", "00:30"], [0, 0.5, 1, 1.5]),
        (["11:00 PM", "11:30 PM", "12:00 AM", "12:30 AM"], [0, 0.5, 1, 1.5]),
        (["08:00", "20:00", "08:00", "20:00"], [0, 12, 24, 36]),
    ],
)
def test_clock_times_pass_midnight(data, cells, hours, order):
    dataset = with_times(data, "time", cells, order)
    assert (greys(dataset), dataset[0].times.tolist()) == ({"a": [10, 11, 12, 13]}, hours)


def test_a_colon_follows_the_titles_unit(data):
    cells = ["00:00", "05:30", "30:00", "90:00"]
    assert with_times(data, "time (min)", cells)[0].times * 60 == pytest.approx([0, 5.5, 30, 90])
    assert with_times(data, "time (h)", cells)[0].times.tolist() == [0, 5.5, 30, 90]


def test_a_workbooks_stated_dimensions_are_not_trusted(data, tmp_path):
    book = openpyxl.Workbook()
    for row in (["sequence", "grade"], ["embryo1", "A"], ["embryo2", "B"]):
        book.active.append(row)
    book.save(tmp_path / "honest.xlsx")
    with (
        zipfile.ZipFile(tmp_path / "honest.xlsx") as honest,
        zipfile.ZipFile(data / "sequences.xlsx", "w") as lying,
    ):
        for name in honest.namelist():
            content = re.sub(rb'dimension ref="[^"]*"', b'dimension ref="A1:B2"', honest.read(name))
            lying.writestr(name, content)
    assert [sequence.grades for sequence in load(data)] == [{"grade": "A"}, {"grade": "B"}]


def test_a_pattern_is_heeded_beside_a_sequence_column(data):
    with_times(data, "hours", [0, 1, 2, 3])
    assert greys(load(data, read=ReadOptions(pattern="[12]$"))) == {"a": [11, 12]}
    renamed = load(data, read=ReadOptions(pattern=r"(?P<sequence>\w+)/"))
    assert greys(renamed) == {"embryo1": [10, 11, 12, 13]}
    assert "--pattern replaces (1): sequence" in notes(renamed)


def test_an_interval_is_heeded_beside_other_times(data, tmp_path):
    with_times(data, "hours", [0, 1, 2, 3])
    with pytest.raises(MorphogenError, match="--interval contradicts"):
        load(data, read=EVERY_TEN)
    metadata = {"axes": "TYX", "finterval": 1}
    tifffile.imwrite(tmp_path / "a.tif", stack([1, 2, 3]), imagej=True, metadata=metadata)
    assert load(tmp_path / "a.tif", read=EVERY_TEN)[0].times.tolist() == [0, 10, 20]


def test_options_without_effect_are_named(data):
    found = notes(load(data, read=ReadOptions(plane=1, axes="TYX", stage_order=["a"])))
    assert all(option in found for option in ("--plane", "--axes", "--stage-order"))


def test_unequal_lengths_form_no_array():
    with pytest.raises(MorphogenError, match="2 to 3 frames"):
        load([np.zeros((2, 16, 16)), np.zeros((3, 16, 16))]).array()
