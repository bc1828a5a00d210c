import csv
import json
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
import tifffile
from discs import HOURS, Oracle, discs
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from quick_judge import use_quick_judge

from morphogen import MorphogenError, ReadOptions, forecast, load
from morphogen.data.timelapse import Pixels
from morphogen.forecasting.baselines import Case, look_alikes
from morphogen.forecasting.forecaster import Forecaster
from morphogen.forecasting.scores import energy_score

pytestmark = pytest.mark.usefixtures("windows")
HOSTILE = "=../<img src=x onerror=alert(1)>"
DEEP = Pixels(1, "uint16", [1000.0], [3550.0])


@pytest.fixture
def oracle():
    return Oracle()


def starts(count, hours=HOURS[:4]):
    return discs(count, hours=hours)


def table(path):
    with path.open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def test_the_output_is_data_with_sources_real_frames_onsets_and_a_page(oracle, tmp_path):
    first, second = starts(2)
    first = replace(first, name=HOSTILE, group="p1", conditions={"dose": "2", "Source": "shop"})
    forecast(oracle, [first, second], tmp_path / "out", samples=3)
    written = {s.name: s for s in load(tmp_path / "out")}
    assert len(written) == 6
    future = written[f"{HOSTILE}-future2"]
    assert future.times.tolist() == HOURS.tolist()
    assert (future.frames[:4] == first.frames).all()
    assert future.stages[:4] == first.stages
    assert future.group == "p1"
    assert future.conditions == {"source": HOSTILE, "dose": "2", "original source": "shop"}
    assert written[f"{second.name}-future1"].group == second.name
    marks = [row["real"] for row in table(tmp_path / "out/frames.csv")]
    assert marks == (["yes"] * 4 + ["no"] * 6) * 6
    assert len(table(tmp_path / "out/likely-onsets.csv")) == 6
    page = (tmp_path / "out/forecast.html").read_text(encoding="utf-8")
    assert "onerror=alert(1)&gt;" in page
    assert [path.name for path in tmp_path.iterdir()] == ["out"]
    with pytest.raises(MorphogenError, match="not overwritten"):
        forecast(oracle, [second], tmp_path / "out")


def test_generated_frames_are_never_marked_as_real(oracle, tmp_path):
    forecast(oracle, starts(1), tmp_path / "first", hours=[5], samples=1)
    forecast(oracle, tmp_path / "first", tmp_path / "second", samples=1)
    assert {row["real"] for row in table(tmp_path / "second/frames.csv")} == {"no"}


def test_arrays_go_in_and_come_out(oracle):
    seen = np.stack([s.frames for s in starts(3)])
    made = forecast(oracle, seen, read=ReadOptions(interval=1)).array()
    assert made.shape == (3, 8, 10, 64, 64, 1)
    assert (made[:, :, :4] == seen[:, None]).all()
    assert made[:, :, -1].std(1).max() > 10


def test_a_future_depends_on_the_seed_and_not_on_the_other_sequences(oracle):
    data = starts(3)
    together = forecast(oracle, data).array()
    assert (forecast(oracle, data[2:]).array()[0] == together[2]).all()
    assert (forecast(oracle, data, seed=1).array() != together).any()


def test_hours_fill_gaps_keep_real_frames_and_never_reach_back(oracle):
    whole = discs(1)[0]
    kept = [3, 6, 9]
    gappy = replace(whole, frames=whole.frames[kept], times=HOURS[kept], stages=())
    result = forecast(oracle, [gappy], hours=[7, 6.0001, 1, 4, 4, 11])
    (made,) = result.specimens
    assert made.times.tolist() == [3, 4, 6, 7, 9, 11]
    assert made.real.tolist() == [True, False, True, False, True, False]
    assert np.abs(made.frames[:, [1, 3]] - whole.frames[[4, 7]].astype(int)).mean() < 0.1
    assert "begins at hour 3" in result.notes[whole.name]


def test_each_sequence_goes_on_as_far_as_it_can(oracle, tmp_path):
    lengths = {"one": 1, "late": 11, "over": 13}
    data = [replace(starts(1, range(n))[0], name=name) for name, n in lengths.items()]
    forecast(oracle, data, tmp_path, samples=1)
    made = {s.conditions["source"]: s.times.tolist() for s in load(tmp_path)}
    assert made == {"one": list(range(10)), "late": list(range(13))}
    assert [row["source"] for row in table(tmp_path / "not-forecast.csv")] == ["over"]


@pytest.mark.parametrize(
    ("hours", "options", "message"),
    [
        (range(4), {"hours": [500]}, "cannot foresee hour 500"),
        (range(4), {"hours": [2, 3]}, "nothing to forecast"),
        (range(4), {"hours": [-5]}, "nothing to forecast"),
        (range(4), {"hours": [float("nan")]}, "finite"),
        (range(4), {"samples": 0}, "--samples"),
        (range(4), {"check": True}, "needs complete sequences"),
        (range(13), {}, "already reaches hour 12"),
    ],
)
def test_what_cannot_be_done_is_refused(oracle, tmp_path, hours, options, message):
    with pytest.raises(MorphogenError, match=message):
        forecast(oracle, starts(2, hours), tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_hours_and_frame_numbers_are_never_mixed_up(oracle):
    timed = starts(1, HOURS[:4])
    arrays = [timed[0].frames]
    slow = [replace(timed[0], times=2 * timed[0].times)]
    untimed = Oracle(timed=False)
    for run, data, options in (
        (oracle, arrays, {}),
        (untimed, slow, {}),
        (untimed, arrays, {"hours": [5]}),
    ):
        with pytest.raises(MorphogenError, match="--interval"):
            forecast(run, data, **options)
    assert forecast(untimed, arrays).specimens[0].times.tolist() == HOURS.tolist()
    for data in (arrays, slow):
        result = forecast(untimed, data, hours=[10], read=ReadOptions(interval=2))
        assert result.specimens[0].times.tolist() == [0, 2, 4, 6, 10]
        assert untimed.asked[-1][1].tolist() == [5]
        assert result.onsets[1].time > 6


def test_files_counted_from_one_begin_at_the_runs_first_frame(tmp_path):
    for disc in starts(2):
        (tmp_path / disc.name).mkdir()
        for number, frame in enumerate(disc.frames, 1):
            Image.fromarray(frame[..., 0]).save(tmp_path / disc.name / f"{number}.png")
    untimed = Oracle(timed=False)
    forecast(untimed, tmp_path)
    assert untimed.asked[0][0].times.tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("pixels", "stored"),
    [
        (None, lambda frames: frames.astype(np.uint16) * 257),
        (None, lambda frames: frames.astype(np.uint16) * 16),
        (None, lambda frames: frames / np.float32(255)),
        (None, lambda frames: frames.repeat(3, -1) + np.array([1, 0, 1], np.uint8)),
        (DEEP, lambda frames: frames.astype(np.uint16) * 10 + 1000),
        (DEEP, lambda frames: (frames.astype(np.uint16) * 10 + 1000) * 16),
        (DEEP, lambda frames: frames),
    ],
    ids=["16 bits", "12 bits", "floats", "colour", "as trained", "shifted up", "8-bit export"],
)
def test_the_run_is_shown_frames_on_its_own_scale(pixels, stored):
    run = Oracle(pixels=pixels)
    data = starts(2)
    forecast(run, [replace(s, frames=stored(s.frames)) for s in data])
    assert np.abs(run.asked[0][0].frames.astype(int) - data[0].frames).max() <= 2


def test_deep_formats_keep_the_runs_units(tmp_path):
    (disc,) = starts(1)
    counts = disc.frames.astype(np.uint16) * 10 + 1000
    forecast(Oracle(pixels=DEEP), [replace(disc, frames=counts)], tmp_path, format="tiff")
    stack = tifffile.imread(next(tmp_path.glob("*.tif")))
    assert np.abs(stack[:4].astype(int) - counts[..., 0]).max() <= 10


def test_grey_data_is_refused_by_a_colour_run():
    with pytest.raises(MorphogenError, match="trained on 3 channels, and the data has 1"):
        forecast(Oracle(pixels=Pixels(3)), starts(1))


def test_onset_intervals_hold_the_truth_as_often_as_they_say(oracle):
    fine = np.linspace(0, 12, 49)
    shown = starts(120)
    onsets = [o for o in forecast(oracle, shown, hours=[9]).onsets if o.stage == "medium"]
    hits = []
    for onset, whole in zip(onsets, discs(120, hours=fine), strict=True):
        sizes = np.sqrt(((whole.frames / 255 - 0.2) / 0.6).sum((1, 2, 3)) / np.pi)
        hits.append(onset.low <= np.interp(10, sizes, fine) <= onset.high)
    assert {onset.level for onset in onsets} == {0.78}
    assert np.mean(hits) == pytest.approx(0.78, abs=0.1)


def test_single_labelled_frames_take_their_order_of_stages_from_the_run(oracle):
    first, second = starts(2, [7])
    data = [replace(first, stages=["large"]), replace(second, stages=["medium"])]
    observed = [onset.observed for onset in forecast(oracle, data).onsets]
    assert observed == [True, True, True, True, True, False]


def test_onsets_that_were_seen_or_never_come_say_so():
    (disc,) = starts(1, [0, 2, 4])
    labelled = replace(disc, stages=["Small", "", "MEDIUM"])
    small, medium, large = forecast(Oracle(rates=(0, 0.01)), [labelled]).onsets
    assert (small.observed, small.time, small.high) == (True, None, 0)
    assert (medium.observed, medium.low, medium.high) == (True, 0, 4)
    assert (large.observed, large.time, large.reached) == (False, None, 0)
    assert "never" in large.note
    assert not forecast(Oracle(labelled=False), [labelled]).onsets


def test_memory_does_not_grow_with_the_sequences(oracle, tmp_path):
    def peak(count):
        data = load(starts(count, [6, 7]))
        oracle.asked = type("Forgetful", (), {"append": lambda *_: None})()
        tracemalloc.start()
        forecast(oracle, data, tmp_path / str(count), format="npz")
        found = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return found

    assert peak(100) - peak(20) < 80 * 8 * 4 * 64 * 64 / 4


@given(st.integers(0, 999), st.integers(2, 9))
def test_the_score_is_the_fair_crps(seed, count):
    rng = np.random.default_rng(seed)
    samples = np.sort(rng.normal(size=count))
    truth = rng.normal()
    # Zamo and Naveau's form, from the ordered samples.
    weighted = (np.arange(count) * samples).sum() / (count * (count - 1))
    expected = np.abs(samples - truth).mean() + samples.mean() - 2 * weighted
    assert energy_score(samples[:, None], np.array([truth]), "cityblock") == pytest.approx(expected)


class TestCheck:
    @pytest.fixture(autouse=True)
    def quickly(self, monkeypatch):
        use_quick_judge(monkeypatch)

    def test_a_run_that_knows_is_believed(self, oracle, tmp_path):
        result = forecast(oracle, [*discs(30), *oracle.training], tmp_path, check=True)
        assert [answer.word for answer in result.verdict[:2]] == ["Yes", "Yes"]
        assert {tuple(times) for _, times in oracle.asked} == {(5, 7, 9)}
        assert {len(shown) for shown, _ in oracle.asked} == {4}
        assert all(shown.name.startswith("disc0") for shown, _ in oracle.asked)
        stored = json.loads((tmp_path / "check.json").read_text())
        assert stored["scores"].keys() == {"pixels", "features", "stages"}
        assert stored["drift"]["value"] == pytest.approx(1, abs=0.2)
        assert "What happened" in (tmp_path / "forecast.html").read_text(encoding="utf-8")

    def test_a_run_that_is_wrong_and_sure_is_not(self):
        result = forecast(Oracle(rates=(5, 5.01)), discs(16), check=True)
        assert [answer.rating for answer in result.verdict] == ["bad"] * 3
        assert all(answer.advice for answer in result.verdict)

    def test_few_groups_give_no_verdict_however_many_sequences(self, oracle):
        data = [replace(disc, group=str(n % 3)) for n, disc in enumerate(discs(12))]
        result = forecast(oracle, data, check=True, hours=[6, 8])
        assert {answer.word for answer in result.verdict} == {"Cannot tell"}
        assert {(len(shown), *times) for shown, times in oracle.asked} == {(6, 6, 8)}

    def test_training_sequences_are_refused(self, oracle):
        with pytest.raises(MorphogenError, match="kept out of training"):
            forecast(oracle, oracle.training, check=True)

    def test_a_twin_is_a_look_alike_only_from_another_group(self, oracle):
        first, *others = discs(12)
        data = load([replace(first, name="a1"), replace(first, name="a2"), *others])
        for group, is_found in (("a", False), ("b", True)):
            # Set after loading, which gives identical recordings one group.
            twins = [replace(data[0], group="a"), replace(data[1], group=group)]
            forecaster = Forecaster(oracle, replace(data, sequences=[*twins, *data.sequences[2:]]))
            found = look_alikes(forecaster, Case(0, 4, np.array([9])))
            assert (1 in found) == is_found
            assert 0 not in found
