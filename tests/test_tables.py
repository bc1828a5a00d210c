import csv
from datetime import datetime, timedelta

import numpy as np
import openpyxl
import pytest
import tifffile
from files import greys, save_all, stack
from hypothesis import given
from hypothesis import strategies as st

from morphogen import MorphogenError, ReadOptions, load
from morphogen.data.stage_order import stage_order
from morphogen.data.tables import read_table, write_table
from morphogen.data.times import parse_times

CLEAN = """file,sequence,hours,stage
im/é1.png,007,0.5,zygote
im/é2.png,007,1.25,morula
im/é3.png,007,10,
im/é4.png,07,2,morula
im/é5.png,07,3,blastocyst
"""
VARIANTS = {
    "clean": CLEAN.encode(),
    "bom and crlf": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "windows": CLEAN.encode("cp1252"),
    "unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "semicolons": CLEAN.replace(",", ";").replace("0.5", "0,5").replace("1.25", "1,25").encode(),
    "title": ("Plate 3, March\n,,,\n" + CLEAN.replace("\nim/é4", "\n\n,,,\nim/é4")).encode(),
    "case": CLEAN.replace("file,sequence", "FILE,Sequence").replace("é1.png", "É1.PNG").encode(),
    "backslashes": CLEAN.replace("/", "\\").encode(),
    "other computer": CLEAN.replace("im/", "C:\\Users\\x\\im\\").encode(),
    "bare names": CLEAN.replace("im/", "").replace(".png", "").encode(),
    "spaces": CLEAN.replace(",", " , ").encode(),
    "unseen spaces": CLEAN.replace("morula", "morula\xa0", 1).replace("07,3", "07\0,3").encode(),
    "missing": CLEAN.replace("10,", "10,N/A").encode(),
    "shuffled": "\n".join(np.array(CLEAN.splitlines())[[0, 5, 2, 3, 1, 4]]).encode(),
    "minutes": CLEAN.replace("hours", "Time (min)")
    .replace(",0.5,", ",30,")
    .replace(",1.25,", ",75,")
    .replace(",10,", ",600,")
    .replace(",2,", ",120,")
    .replace(",3,", ",180,")
    .encode(),
}


@pytest.fixture
def images(tmp_path):
    return save_all(tmp_path / "data", {f"im/é{n}.png": n for n in range(1, 6)})


def described(dataset):
    return {s.name: (greys(dataset)[s.name], s.times.tolist(), list(s.stages)) for s in dataset}


EXPECTED = {
    "007": ([1, 2, 3], [0.5, 1.25, 10], ["zygote", "morula", ""]),
    "07": ([4, 5], [2, 3], ["morula", "blastocyst"]),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_tables_as_people_save_them(images, variant):
    (images / "frames.csv").write_bytes(VARIANTS[variant])
    dataset = load(images)
    assert described(dataset) == EXPECTED
    assert dataset.stage_names == ["zygote", "morula", "blastocyst"]


def test_own_workbook_with_timestamps(images, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes only"])
    sheet = book.create_sheet()
    for row in (["Experiment 4"], [], ["Photo", "Well", "Taken", "Score", "Quality"]):
        sheet.append(row)
    for n in (1, 2, 9):
        sheet.append([f"é{n}", 7, datetime(2024, 3, 1, 23) + timedelta(hours=1.5 * n), n, "B"])
    book.save(tmp_path / "lab.xlsx")
    columns = {
        "file": "photo",
        "sequence": "Well",
        "time": "Taken",
        "stage": "Score",
        "grade": "Quality",
    }
    dataset = load(images, read=ReadOptions(table=tmp_path / "lab.xlsx", columns=columns))
    assert described(dataset) == {"7": ([1, 2], [0, 1.5], ["1", "2"])}
    assert dataset[0].grades == {"Quality": "B"}
    assert "without an image (1): é9" in dataset.notes[0]
    assert "does not list, left out (3)" in dataset.notes[1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("file,", "photo,"), "no column 'file'.*photo"),
        (CLEAN.replace("1.25", "0.5"), "é1.png and im/é2.png .* same time"),
        (CLEAN.replace("1.25", "soon"), "cannot read 'soon'"),
        (CLEAN.replace("1.25", "1,25"), "line 3: 5 cells"),
        (CLEAN.replace("é2", "é1"), "lists im/é1.png 2 times"),
        (CLEAN.replace("stage", "hours"), "2 columns for time"),
        (CLEAN.replace(",007,", ",a,").replace(",07,", ",A,"), "letter case"),
        (CLEAN.replace("im/é", "other"), "None of the files"),
        ("file,sequence\n", "no rows"),
        ("", "empty"),
    ],
)
def test_bad_tables_name_the_cause(images, text, message):
    (images / "frames.csv").write_text(text, encoding="utf-8")
    with pytest.raises(MorphogenError, match=message) as refusal:
        load(images)
    assert str(images) in str(refusal.value)


def test_sequence_table_survives_a_spreadsheet(tmp_path):
    save_all(tmp_path, {f"{name}/1.png": 1 for name in ("007", "008", "x")})
    (tmp_path / "Sequences.CSV").write_text("Sequence;Group;TE;ICM\n7;p1;A;NA\n8;P1;a;B\n")
    dataset = load(tmp_path)
    assert dataset.groups.tolist() == [0, 0, 1]
    assert [s.grades for s in dataset] == [{"TE": "A"}, {"TE": "A", "ICM": "B"}, {}]


def test_labels_for_some_frames_keep_the_others(tmp_path):
    save_all(tmp_path, {f"a/{t}.png": t for t in (1, 2, 3)})
    tifffile.imwrite(tmp_path / "b.tif", stack([4, 5, 6, 7, 8]))
    (tmp_path / "frames.csv").write_text(
        "file,frame,stage\na/3.png,,late\nb.tif,1,early\nb.tif,5,late\n"
    )
    assert [list(s.stages) for s in load(tmp_path)] == [
        ["", "", "late"],
        ["early", "", "", "", "late"],
    ]


def test_rows_sorted_as_text_keep_natural_order(tmp_path):
    save_all(tmp_path, {f"t{t}.png": t for t in (1, 2, 10)})
    (tmp_path / "frames.csv").write_text("file,sequence\nt1.png,a\nt10.png,a\nt2.png,a\n")
    assert greys(load(tmp_path)) == {"a": [1, 2, 10]}


@pytest.mark.parametrize(
    ("texts", "hours"),
    [
        (["1,5", "1.000,5"], [1.5, 1000.5]),
        (["1,000.5", "2"], [1000.5, 2]),
        (["90 min", "2h", "1 day"], [1.5, 2, 24]),
        (["0:30", "36:15:00"], [0.5, 36.25]),
        (["12/03/2024 10:00", "13/03/2024 10:30"], [0, 24.5]),
        (["3/12/24 1:00 PM", "3/13/24 1:00 AM"], [0, 12]),
        (["01.03.2024", "02.03.2024"], [0, 24]),
        (["1 Mar 2024", "March 2, 2024"], [0, 24]),
        (["20240301_2300", "20240302_0100"], [0, 2]),
        (["2024-03-31T01:00+01:00", "2024-03-31T03:00+02:00"], [0, 1]),
    ],
)
def test_spellings_of_time(texts, hours):
    assert parse_times(texts, "here").hours.tolist() == pytest.approx(hours)


@pytest.mark.parametrize(
    "texts", [["45361.4791666667", "45362.5208333333"], ["1710070200", "1710160200"]]
)
def test_dates_that_lost_their_format(texts):
    times = parse_times(texts, "here")
    assert (times.hours[1] - times.hours[0], times.are_dates) == (pytest.approx(25), True)


@pytest.mark.parametrize("texts", [["01/02/2024", "01/03/2024"], ["1,234", "5"], ["1", "2", "inf"]])
def test_ambiguous_times_are_refused(texts):
    with pytest.raises(MorphogenError, match="here"):
        parse_times(texts, "here")


@given(st.lists(st.decimals(0, 9999, places=2), min_size=1), st.sampled_from(".,"))
def test_either_decimal_mark_gives_the_number(numbers, mark):
    hours = parse_times([str(number).replace(".", mark) for number in numbers], "").hours
    assert hours.tolist() == pytest.approx(list(map(float, numbers)))


@given(
    st.lists(
        st.text("=+-@'\",;éa1", min_size=1).map(str.strip).filter(bool), min_size=1, max_size=5
    )
)
def test_written_text_is_no_formula_and_reads_back(tmp_path_factory, names):
    path = tmp_path_factory.mktemp("table") / "t.csv"
    write_table(path, ["file", "sequence"], [("f", name) for name in names])
    with path.open(encoding="utf-8", newline="") as file:
        assert not any(cell[0] in "=+-@" for _, cell in csv.reader(file))
    assert read_table(path, {}, "file").cells("sequence") == names


@given(st.permutations(list("abcdef")), st.data())
def test_stage_order_follows_the_data_and_not_the_alphabet(order, data):
    # Overlapping pairs at unrelated times: only what follows what can tell.
    starts = data.draw(st.lists(st.integers(0, 100), min_size=5, max_size=5))
    courses = [[(start, order[i]), (start + 1, order[i + 1])] for i, start in enumerate(starts)]
    assert stage_order(courses, ()) == order


def test_stage_order_of_numbers_and_of_unclear_words():
    assert stage_order([[(0, "10")], [(0, "9")]], ()) == ["9", "10"]
    assert stage_order([[(0, "3"), (1, "1")], [(0, "2")]], ()) == ["3", "2", "1"]
    with pytest.raises(MorphogenError, match="--stage-order"):
        stage_order([[(0, "a")], [(0, "b")]], ())
    assert stage_order([[(0, "a")], [(0, "b")]], ["b", "c", "a"]) == ["b", "a"]
