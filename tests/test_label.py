"""The labelling server, without a browser: its guards, its frames and its table."""

import http.client
import json
import shutil
import socket
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from served import write_stacks

import morphogen
from morphogen import MorphogenError, load, simulate
from morphogen.app import table_file
from morphogen.app.marks import Mark, frame_labels
from morphogen.app.proposer import Proposer
from morphogen.data.tables import Onset, OnsetTable, write_onsets

EMBRYOS = simulate(3, 14, 32)  # Ten hours apart.
A, B, C = (embryo.name for embryo in EMBRYOS)


@pytest.fixture
def data(tmp_path):
    write_stacks(tmp_path / "embryos", EMBRYOS)
    return tmp_path / "embryos"


class Client:
    def __init__(self, page):
        self.page = page
        self.root = "/" + page.url.split("/")[3]

    def raw(self, path, body=None, host=None):
        connection = http.client.HTTPConnection("127.0.0.1", self.page.port)
        content = None if body is None else json.dumps(body)
        connection.request(
            "POST" if content else "GET", path, content, {"Host": host} if host else {}
        )
        response = connection.getresponse()
        answer = response.status, response.read()
        connection.close()
        return answer

    def ask(self, path, body=None):
        status, content = self.raw(f"{self.root}/api/sequences/{path}", body)
        if status != 200:
            raise MorphogenError(content.decode())
        return json.loads(content)

    def frames(self, index):
        marks = self.ask(index)["sequence"]["marks"]
        return [mark["frame"] if mark else "open" for mark in marks]

    def mark(self, index, **frames):
        self.ask(f"{index}/edit", {"marks": {s: {"frame": f} for s, f in frames.items()}})

    def picture(self, path):
        content = self.raw(f"{self.root}/api/sequences/{path}")[1]
        return cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_UNCHANGED)


@pytest.fixture
def serve(monkeypatch):
    monkeypatch.setattr(Proposer, "start", lambda self: None)  # test_label_page.py has the model.
    pages = []

    def start(data, out=None, **options):
        options = {"port": 0, "browser": False, "wait": False} | options
        pages.append(morphogen.label(data, out, **options))
        pages[-1]._starting.join()
        return Client(pages[-1])

    yield start
    for page in pages:
        page.stop()


def test_only_the_whole_address_on_this_machine_is_answered(data, serve):
    client = serve(data, stages=["t2"])
    root = client.root
    assert client.page.url.startswith("http://127.0.0.1:")
    assert root != serve(data).root
    assert client.raw(f"{root}/")[0] == 200
    assert client.raw(f"{root}/", host="localhost:9999")[0] == 200  # The end of an SSH tunnel.
    assert client.raw(f"{root}/", host="lab.example")[0] == 400
    for path in ("/", "/main.js", "/api/next", f"{root[:-1]}/api/next", f"{root}x/api/next"):
        assert client.raw(path)[0] == 403
    assert client.raw("/api/sequences/0/edit", {"exclude": True})[0] == 403
    for path in ("../routes.py", "onsets.csv", "api/sequences/3", "api/sequences/0/frames/14"):
        assert client.raw(f"{root}/{path}")[0] == 404
    for body in ({"marks": {"t2": {"frame": 14}}}, {"marks": {"t9": None}}, {"grade": 3}, [1]):
        assert client.raw(f"{root}/api/sequences/0/edit", body)[0] == 400
    assert not (data / "onsets.csv").exists()


def test_frames_have_the_size_and_depth_of_their_source(tmp_path, serve):
    stack = np.full((4, 150, 210), 1000, np.uint16)
    stack[:, :, 105:] = 1020  # The same grey value, in 8 bits.
    stack[:, :30] = 60000
    tifffile.imwrite(tmp_path / "dim.tif", stack, imagej=True, metadata={"axes": "TYX"})
    client = serve(tmp_path / "dim.tif")
    plain = client.picture("0/frames/1")
    assert plain.shape == (150, 210)
    assert plain[100, 0] == plain[100, 200]
    stretched = client.picture("0/frames/1?black=0&white=0.001")
    assert stretched[100, 200] - stretched[100, 0] > 50
    client.ask("0/edit", {"exclude": True})
    assert (tmp_path / "onsets.csv").exists()


def test_a_labs_own_table_is_shown_kept_and_read_the_same(data, serve):
    typed = f"Plate 3\nEmbryo ID;t2 (h);t3 (h);Treatment;Note\n{A.upper()};18,5;41;cold;odd\n"
    typed += f"{B}.tif;20;;warm;\nlost;1;2;warm;\n"
    (data / "Onsets.csv").write_text(typed)
    before = load(data)
    client = serve(data, stages="t2,t3")
    assert [client.frames(index) for index in range(3)] == [[2, 5], [2, None], ["open", "open"]]
    assert (data / "Onsets.csv").read_text() == typed
    client.mark(0, t3=6)
    client.mark(2, t2=1, t3=2)
    assert (data / "Onsets.csv.original").read_text() == typed
    text = (data / "Onsets.csv").read_text()
    assert f"{A},t2,18.5,hours" in text
    assert "lost,t3,2,hours" in text
    after = load(data)
    assert after[B].stages == before[B].stages
    assert [after[name].conditions["Treatment"] for name in (A, B)] == ["cold", "warm"]
    assert after[A].stages.index("t3") == 6


def test_a_table_in_frames_is_converted(data, serve):
    (data / "onsets.csv").write_text(f"sequence,stage,onset,time_unit\n{A},t2,3,frames\n")
    before = load(data)[A].stages
    client = serve(data)
    client.mark(1, t2=5)
    assert load(data)[A].stages == before
    assert client.frames(0) == [before.index("t2")]


def test_labels_from_other_files_are_shown_and_can_be_corrected(embryos, tmp_path, serve):
    data = Path(shutil.copytree(embryos, tmp_path / "labelled"))
    before = load(data)
    client = serve(data)
    names = before.stage_names
    stages = list(before[0].stages)
    assert client.frames(0) == [stages.index(name) if name in stages else None for name in names]
    assert client.ask(0)["sequence"]["grade"] == before[0].grades["grade"]
    other = "A" if before[1].grades["grade"] != "A" else "B"
    client.mark(0, blastocyst=None)
    client.ask("1/edit", {"grade": other})
    after = load(data)
    assert list(after[0].stages) == [stage.replace("blastocyst", "morula") for stage in stages]
    assert after[1].grades["grade"] == other
    assert [one.stages for one in after][1:] == [one.stages for one in before][1:]
    client.ask("0/undo", {})
    client.ask("0/undo", {})
    assert load(data).digests() == before.digests()


def test_a_prepared_folder_and_another_out(data, tmp_path, serve):
    morphogen.prepare(data, tmp_path / "prepared")
    serve(tmp_path / "prepared", stages=["t2"]).mark(0, t2=3)
    assert load(tmp_path / "prepared")[A].stages.index("t2") == 3
    out = tmp_path / "new" / "mine.csv"
    serve(data, out, stages=["t2"]).mark(1, t2=4)
    assert serve(data, out).frames(1) == [4]
    assert load(data, read=morphogen.ReadOptions(table=out))[B].stages.index("t2") == 4
    assert not (data / "onsets.csv").exists()


def test_predictions_in_the_table_are_no_labels_and_stay(data, serve):
    rows = [Onset(name, "t2", 30.0, "predicted", grades={"grade": "A"}) for name in (A, B)]
    write_onsets(data / "onsets.csv", OnsetTable("hours", rows))
    client = serve(data, grades=["A", "B"])
    assert client.frames(0) == ["open"]
    client.mark(0, t2=2)
    client.ask("1/edit", {"exclude": True})
    client.ask("1/edit", {"exclude": False})
    assert f"{B},t2,30,hours,predicted" in (data / "onsets.csv").read_text()
    assert [(any(s.stages), s.grades) for s in load(data)] == [(True, {}), (False, {}), (False, {})]


def test_two_servers_and_an_editor_keep_each_others_changes(data, serve):
    one, two = serve(data, stages=["t2"]), serve(data, stages=["t2"])
    one.mark(0, t2=1)
    two.mark(1, t2=2)
    table = data / "onsets.csv"
    table.write_text(table.read_text().replace(f"{A},t2,10,", f"{A},t2,40,"))
    one.mark(2, t2=3)
    assert [two.frames(index) for index in range(3)] == [[4], [2], [3]]


def test_a_change_that_cannot_be_saved_is_not_shown(data, serve, monkeypatch):
    client = serve(data, stages=["t2"])
    client.mark(0, t2=1)

    def full(*arguments):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(table_file, "write_onsets", full)
    with pytest.raises(MorphogenError, match=r"could not be saved \(No space"):
        client.mark(0, t2=2)
    assert client.frames(0) == [1]


def test_names_change_without_loss(data, serve):
    client = serve(data, stages=["a", "c"], grades=["x"])
    client.mark(0, a=2, c=6)
    client.ask("0/edit", {"grade": "x"})

    def rename(stages, grades="y"):
        client.ask("0/names", {"stages": list(stages), "grades": list(grades)})

    rename("ad")
    rename("abd")
    assert client.frames(0) == [2, "open", 6]
    assert load(data)[A].stages[:7] == ["", "", "a", "", "", "", "d"]
    assert load(data)[A].grades == {"grade": "y"}
    for stages, grades, why in (("ab", "y", "has the stage d"), ("dba", "y", "backwards")):
        with pytest.raises(MorphogenError, match=why):
            rename(stages, grades)
    with pytest.raises(MorphogenError, match="has the grade y"):
        rename("abd", "")
    rename("ad")
    assert client.frames(0) == [2, 6]


def test_refusals_are_one_line(data, tmp_path, cli):
    (tmp_path / "weights.csv").write_text("sequence,colour\na,red\n")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for options, why in (
            (["--port", taken.getsockname()[1]], "is taken"),
            (["--stages", "t2,T2"], "named twice"),
            (["--grades", "A,NA"], "means no value"),
            (["--out", tmp_path], "CSV file"),
            (["--out", tmp_path / "weights.csv", "--port", 0], "holds no onsets"),
        ):
            status, _, errors = cli("label", data, "--no-browser", *options)
            assert (status, errors.count("\n")) == (1, 1)
            assert why in errors


@given(st.lists(st.sampled_from(["open", None, *range(14)]), min_size=1, max_size=4))
def test_the_page_and_the_reader_give_frames_the_same_stages(tmp_path_factory, chosen):
    frames = iter(sorted(frame for frame in chosen if isinstance(frame, int)))
    chosen = [next(frames) if isinstance(frame, int) else frame for frame in chosen]
    names = [f"s{number}" for number in range(len(chosen))]
    rows = [
        Onset(A, name, 10.0 * frame)
        if isinstance(frame, int)
        else Onset(A, name, origin="pending" if frame else "placed")
        for name, frame in zip(names, chosen, strict=True)
    ]
    table = tmp_path_factory.mktemp("table") / "onsets.csv"
    write_onsets(table, OnsetTable("hours", rows))
    unlabelled = [replace(EMBRYOS[0], stages=())]
    read = load(unlabelled, 16, morphogen.ReadOptions(table=table))[0].stages or [""] * 14
    labels = frame_labels([None if frame == "open" else Mark(frame) for frame in chosen], 14)
    assert [names[label - 1] if label > 0 else "" for label in labels] == list(read)
