import csv
import shutil
from dataclasses import replace

import numpy as np
import pytest

import morphogen
from morphogen import MorphogenError, TimeLapse, load, simulate
from morphogen.commands.benefit import _result
from morphogen.staging.accuracy import stage_scores
from morphogen.staging.staged import Staged

pytestmark = [pytest.mark.xdist_group("staging"), pytest.mark.usefixtures("windows")]
QUICK = {"steps": 1, "size": 48}


@pytest.fixture(scope="module")
def stager(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stager")
    return folder, morphogen.stage.train(simulate(15, 12), folder, steps=4, size=64)


def rows(path):
    with path.open(encoding="utf-8") as file:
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
    trained_on = morphogen.Run(tmp_path / "run").manifest["trained_on"]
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
