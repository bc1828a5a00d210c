import csv
import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

import morphogen
from morphogen import MorphogenError, ReadOptions, TimeLapse, load, simulate
from morphogen.commands.benefit import _result
from morphogen.staging.accuracy import stage_scores
from morphogen.staging.familiarity import UNLIKE
from morphogen.staging.staged import Staged

pytestmark = [pytest.mark.xdist_group("staging"), pytest.mark.usefixtures("windows")]
QUICK = {"steps": 1, "size": 48}


@pytest.fixture(scope="module")
def stager(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stager")
    return folder, morphogen.stage.train(simulate(15, 12), folder, steps=4, size=64)


@pytest.fixture(scope="module")
def model(stager):
    return morphogen.stage.StageModel.load(stager[0])


def part(embryo, frames, **changes):
    own = {"frames": embryo.frames[frames], "times": embryo.times[frames], "stages": ()}
    return replace(embryo, **own | changes)


def rows(path):
    with path.open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def test_it_learns_and_is_cross_validated_over_all_groups(stager):
    _, scores = stager
    assert (scores["held_out"], scores["groups"], np.sum(scores["confusion"])) == (True, 5, 180)
    assert scores["accuracy"] > 0.9


def test_shuffled_labels_fall_to_chance(tmp_path):
    rng = np.random.default_rng(0)
    shuffled = [replace(e, stages=list(rng.integers(1, 5, len(e)))) for e in simulate(15, 12)]
    scores = morphogen.stage.train(shuffled, tmp_path, **QUICK)
    assert max(scores["accuracy"], scores["accuracy_before_decoding"]) < 0.25 + 0.13


def test_predict_writes_a_row_for_every_frame(cli, stager, embryos, tmp_path):
    data = shutil.copytree(embryos, tmp_path / "data")
    (data / "simulated002/03.png").write_bytes(b"broken")
    arguments = ["stage", "predict", stager[0], data, "--out", tmp_path / "stages.csv"]
    assert cli(*arguments)[0] == 0
    found = {row["file"]: row for row in rows(tmp_path / "stages.csv")}
    truth = rows(data / "frames.csv")
    assert np.mean([found[row["file"]]["stage"] == row["stage"] for row in truth]) > 0.85
    assert found["simulated002/03.png"]["stage"] == ""
    assert "unreadable" in found["simulated002/03.png"]["note"]
    first = next(row for row in found.values() if row["stage"] == "morula")
    assert rows(tmp_path / "stages-onsets.csv")[0]["morula"] == first["time"]
    assert (tmp_path / "stages-timeline.png").is_file()
    assert "not overwritten" in cli(*arguments)[2]


def test_it_works_without_times(stager):
    embryos = simulate(4, 12, seed=3)
    staged = morphogen.stage.predict(stager[0], [e.frames for e in embryos])
    assert (
        np.mean([s.stages == own for s, own in zip(staged, load(embryos).labels, strict=True)])
        > 0.85
    )


@pytest.mark.parametrize("timed", [True, False])
def test_what_decoding_would_hide_is_flagged(stager, timed):
    normal = simulate(1, 12, seed=3)[0]
    orders = {"a": np.arange(12), "b": np.arange(12)[::-1], "c": np.arange(12).clip(0, 3)}
    sequences = [
        TimeLapse(name, normal.frames[order], normal.times) for name, order in orders.items()
    ]
    staged = morphogen.stage.predict(
        stager[0], sequences if timed else [s.frames for s in sequences]
    )
    assert [s.flags for s in staged] == [[], ["out of order"], [f"arrested at {normal.stages[3]}"]]
    assert all((np.diff(s.stages) >= 0).all() for s in staged)


def test_what_is_unlike_the_training_data_is_left_blank(model, tmp_path, caplog):
    normal = simulate(1, 6, seed=3)[0]
    noise = np.random.default_rng(0).integers(0, 255, normal.frames.shape, np.uint8)
    data = [normal.frames, 0 * noise, noise]
    staged = morphogen.stage.predict(model, data, tmp_path / "stages.csv")
    assert [one.familiar for one in staged] == [True, False, False]
    assert UNLIKE in caplog.text
    frames = rows(tmp_path / "stages.csv")
    assert {(r["stage"], r["confidence"], r["note"]) for r in frames[6:]} == {("", "", UNLIKE)}
    onsets = rows(tmp_path / "stages-onsets-long.csv")
    assert {(r["onset"], r["status"], r["note"]) for r in onsets[6:]} == {("", "", UNLIKE)}
    (coloured,) = morphogen.stage.predict(model, [(normal.frames * [1, 0.5, 0]).astype(np.uint8)])
    assert coloured.names == [""] * 6
    assert coloured.flags[0].startswith(UNLIKE)


def test_a_black_frame_is_left_blank_and_widens_the_bounds(model):
    embryo = simulate(1, 16, seed=3)[0]
    first = embryo.stages.index("4-cell")
    embryo.frames[first] = 0
    (staged,) = morphogen.stage.predict(model, [embryo])
    assert staged.names[first - 1 : first + 2] == ["2-cell", "", embryo.stages[first + 1]]
    assert staged.onsets[2].earliest == embryo.times[first - 1]
    assert staged.onsets[2].latest == embryo.times[first + 1]


@pytest.mark.parametrize(("white", "dtype"), [(4095, "uint16"), (65535, "uint16"), (1, "float32")])
def test_another_bit_depth_gives_the_same_stages(model, white, dtype):
    frames = simulate(1, 12, seed=3)[0].frames
    (expected,) = morphogen.stage.predict(model, [frames])
    (found,) = morphogen.stage.predict(model, [(frames * (white / 255)).astype(dtype)])
    assert found.names == expected.names
    assert found.distance == pytest.approx(expected.distance, abs=0.03)


def test_a_12_bit_model_reads_8_and_16_bits(tmp_path):
    deep = [replace(e, frames=e.frames * np.uint16(16)) for e in simulate(4, 8)[::3]]
    morphogen.stage.train(deep, tmp_path, fold=0, **QUICK)
    frames = simulate(1, 8)[0].frames
    depths = (frames * np.uint16(16), frames, frames * np.uint16(257), frames.astype(np.uint16))
    distances = [morphogen.stage.predict(tmp_path, [one])[0].distance for one in depths]
    assert distances == pytest.approx([distances[0]] * 4, abs=0.08)


def test_the_long_table_has_bounds_statuses_and_conditions(model, tmp_path):
    embryo = simulate(1, 24, seed=3)[0]
    first = embryo.stages.index("4-cell")
    kept = np.r_[first - 3 : first - 1, first + 1 : embryo.stages.index("morula")]
    new = part(embryo, kept, name="new", group="", conditions={"drug": "none"})
    known = simulate(1, 12)[0]
    data = [new, part(known, slice(2, None), name="renamed"), simulate(1, 12, seed=4)[0]]
    morphogen.stage.predict(model, data, tmp_path / "s.csv")
    table = rows(tmp_path / "s-onsets-long.csv")
    statuses = ["before the recording"] * 2 + ["seen"] * 2 + ["not reached"] * 2
    assert [row["status"] for row in table[:6]] == statuses
    bounds = float(table[2]["earliest"]), float(table[2]["latest"])
    assert bounds == pytest.approx(embryo.times[[first - 2, first + 1]])
    assert "in a gap" in table[2]["note"]
    assert [row["trained_on"] for row in table[::6]] == ["no", "yes", "yes"]
    for name in ("s.csv", "s-onsets.csv", "s-onsets-long.csv"):
        row = rows(tmp_path / name)[0]
        assert (row["drug"], row["origin"], row["time_unit"]) == ("none", "predicted", "hours")


def test_half_the_pace_gives_the_true_onsets(model):
    slow = [replace(e, times=2 * e.times) for e in simulate(2, 23, seed=3)]
    cut = [part(e, slice(12), name=f"cut {e.name}", stages=e.stages[:12]) for e in slow]
    for embryos in (slow, cut):
        staged = morphogen.stage.predict(model, embryos)
        assert [one.names for one in staged] == [e.stages for e in embryos]


def test_frame_numbers_stay_frame_numbers_and_predictions_are_no_labels(model, embryos, tmp_path):
    data = tmp_path / "data"
    shutil.copytree(embryos / "simulated001", data / "first")
    (staged,) = morphogen.stage.predict(model, data, tmp_path / "stages.csv")
    again = load(data, read=ReadOptions(table=tmp_path / "stages.csv"))
    assert (again.timed, list(again[0].stages)) == (False, staged.names)
    for table, name in (("", "frames"), ("-onsets", "onsets"), ("-onsets-long", "onsets")):
        copy = shutil.copy(tmp_path / f"stages{table}.csv", data / f"{name}.csv")
        assert not any(load(data)[0].stages)
        copy.unlink()


def test_labels_on_first_frames_are_onsets_and_whole_sequences_are_scored(tmp_path):
    def onsets_only(embryo):
        before = ["", *embryo.stages]
        return replace(embryo, stages=[s * (s != before[i]) for i, s in enumerate(embryo.stages)])

    embryos = simulate(12, 20)[::3]
    data = [*map(onsets_only, embryos[:3]), replace(embryos[3], stages=())]
    scores = morphogen.stage.train(data, tmp_path / "all", **QUICK)
    assert (scores["groups"], scores["frames"]) == (3, 60)
    assert morphogen.stage.train(data, tmp_path / "all", **QUICK) == scores
    with pytest.raises(MorphogenError, match="stages changed"):
        morphogen.stage.train(embryos, tmp_path / "all", **QUICK)
    held = morphogen.stage.train(data, tmp_path / "fold", fold=1, **QUICK)
    assert (held["groups"], held["frames"]) == (1, 20)
    for folder, count in (("all", 3), ("fold", 2)):
        assert sum(s.trained_on for s in morphogen.stage.predict(tmp_path / folder, data)) == count


def test_a_colleagues_model_is_fine_tuned_and_keeps_its_other_stages(stager, tmp_path):
    early = [part(e, slice(5), stages=e.stages[:5]) for e in simulate(4, 12, seed=5)[::3]]
    known = replace(simulate(1, 12)[0], name="known", group="known")
    scores = morphogen.stage.train([*early, known], tmp_path / "a", from_=stager[0], steps=1)
    assert scores["groups"] == 2  # The colleague's model trained on the third.
    morphogen.stage.train(early, tmp_path / "b", from_=stager[0], steps=1)
    new = simulate(1, 12, seed=3)[0]
    (staged,) = morphogen.stage.predict(tmp_path / "b", [new])
    assert np.mean(np.array(staged.names) == new.stages) > 0.9
    renamed = [replace(e, stages=[f"x{stage}" for stage in e.stages]) for e in early]
    with pytest.raises(MorphogenError, match="lacks the stages x1-cell"):
        morphogen.stage.train(renamed, tmp_path / "c", from_=stager[0])


def test_a_version_1_model_keeps_its_answers_and_says_what_it_lacks(cli, released, tmp_path):
    old = released.made(
        "staged",
        "morphogen.stage.train(embryos, out / 'model', steps=2, size=32)\n"
        "morphogen.stage.predict(out / 'model', embryos, out / 'stages.csv')",
    )
    table = tmp_path / "stages.csv"
    status, *output = cli("stage", "predict", old / "model", released.embryos, "--out", table)
    assert (status, "lacks the check" in "".join(output)) == (0, True)
    for ours, theirs in zip(rows(table), rows(old / "stages.csv"), strict=True):
        assert float(ours["confidence"]) == pytest.approx(float(theirs.pop("confidence")), abs=2e-3)
        assert theirs.items() <= ours.items()
    tuning = ["--from", old / "model", "--steps", 1, "--fold", 0, "--out", tmp_path / "tuned"]
    assert cli("stage", "train", released.embryos, *tuning)[0] == 0


@pytest.mark.parametrize("damage", ["zeroed", "swapped", "manifest"])
def test_a_damaged_model_gets_one_clear_line(cli, stager, run, embryos, tmp_path, damage):
    folder = shutil.copytree(stager[0], tmp_path / "model")
    weights, manifest = folder / "model.safetensors", folder / "morphogen.json"
    if damage == "zeroed":
        weights.write_bytes(weights.read_bytes()[:-100_000] + bytes(100_000))
    elif damage == "swapped":
        shutil.copy(run / "model.safetensors", weights)
    else:
        content = json.loads(manifest.read_text())
        del content["stage_names"]
        manifest.write_text(json.dumps(content))
    status, _, error = cli("stage", "predict", folder, embryos, "--out", tmp_path / "s.csv")
    assert (status, error.count("\n"), "train again" in error) == (1, 1, True)


def test_scores_by_hand():
    labels = ["tPNf", "t2", "t2", "t3", "t3", "t4"]
    dataset = load([TimeLapse("a", np.zeros((6, 8, 8), np.uint8), np.arange(6.0), labels)])
    decoded, raw = np.array([0, 0, 1, 1, 2, 2]), np.array([0, 3, 1, 0, 2, 2])
    scores = stage_scores(
        dataset, [Staged(dataset[0], dataset.stage_names, decoded, np.ones(6), raw, [], [])]
    )
    assert (scores["accuracy"], scores["accuracy_within_one_stage"]) == (0.5, 1)
    assert (scores["onset_error"], scores["onsets_missed"]) == (1, 1)
    # An hour late is outside t2's tolerance and inside t3's; t4 was missed.
    assert scores["nantes"] == pytest.approx({"p": 0.5, "p_v": 0.5, "r": 1, "p_t": 1 / 3})


def test_data_from_a_generator_that_saw_every_group_gives_no_score(cli, run, embryos, tmp_path):
    morphogen.generate(run, tmp_path / "new", count=4)
    options = ["--extra", tmp_path / "new", "--steps", 2, "--size", 48]
    output = cli("stage", "train", embryos, "--out", tmp_path / "model", *options)[1]
    assert "No score is given" in output
    assert "accuracy" not in output + (tmp_path / "model/scores.json").read_text()


def test_groups_that_the_extra_data_knows_are_never_held_out(tmp_path):
    embryos = simulate(30, 8)
    renamed = [replace(e, group="") for e in embryos[:27:3]]
    scores = morphogen.stage.train(embryos, tmp_path, extra=renamed, **QUICK)
    assert (scores["groups"], scores["frames"]) == (1, 24)


def test_unlabelled_data_is_refused(tmp_path):
    with pytest.raises(MorphogenError, match="labelled with 2 stages"):
        morphogen.stage.train([e.frames for e in simulate(2, 3)], tmp_path)


def test_benefit_keeps_held_out_groups_from_the_generator(tmp_path):
    from morphogen.data.splits import split_by_group
    from morphogen.synthesis.provenance import seen

    dataset = load(simulate(36, 8))
    result = morphogen.benefit(dataset, tmp_path, steps=2, classifier_steps=2, seeds=1, count=8)
    trained_on = morphogen.Run(tmp_path / "run").manifest.trained_on
    training, unseen = split_by_group(dataset)
    assert (seen(training, trained_on).all(), seen(unseen, trained_on).any()) == (True, False)
    assert result["real"]["accuracy"] > result["synthetic"]["accuracy"]  # An untrained generator.


@pytest.mark.parametrize(("both", "verdict"), [(0.7, "No gain"), (0.9, "helps"), (0.5, "harms")])
def test_benefit_says_so_when_there_is_no_gain(both, verdict):
    rng, ramp = np.random.default_rng(0), np.tile(np.arange(400) / 400, (3, 1))
    right = {arm: rng.permuted(ramp < p, axis=1) for arm, p in (("real", 0.7), ("both", both))}
    assert verdict in _result(right, np.arange(400) // 20)["verdict"]
    one_seed = _result({arm: hits[:1] for arm, hits in right.items()}, np.arange(400) // 20)
    assert one_seed["verdict"].startswith("No gain" if both == 0.7 else "It takes 3 seeds")
