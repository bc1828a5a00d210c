import csv
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

import morphogen
from morphogen import MorphogenError, simulate
from morphogen.commands.demo import write_simulated
from morphogen.grading import cnn_lstm, scores
from morphogen.grading.manifest import GradeSettings
from morphogen.grading.selection import grade_order
from morphogen.staging.familiarity import UNLIKE
from morphogen.training.device import choose_runtime

pytestmark = [pytest.mark.xdist_group("grading"), pytest.mark.usefixtures("windows")]


@pytest.fixture(scope="module")
def grader(tmp_path_factory):
    folder = tmp_path_factory.mktemp("grader")
    return folder, morphogen.grade.train(simulate(90, 14), folder, at=[50, 70, 120], size=64)[
        "grade"
    ]


def test_it_beats_the_commonest_grade_on_unseen_groups(grader):
    _, found = grader
    assert found["accuracy_interval"][0] > found["commonest_grade_accuracy"] + 0.2
    assert np.sum(found["confusion"]) == 90


def test_shuffled_grades_fall_to_chance(tmp_path):
    # Each patient's embryos are one picture with one grade: a split by sequence would score 1.
    embryos, grades = simulate(30, 8), np.random.default_rng(0).permutation(list("ABC") * 10)
    triplets = [
        replace(e, name=f"{e.name}-{k}", group=e.name, grades={"grade": grade})
        for e, grade in zip(embryos, grades, strict=True)
        for k in range(3)
    ]
    assert morphogen.grade.train(triplets, tmp_path, at=[55], size=32)["grade"]["accuracy"] < 0.55


def test_frames_are_picked_by_hours_and_short_recordings_are_not_graded(grader, tmp_path):
    sparse, dense = simulate(6, 14, seed=2), simulate(6, 27, seed=2)
    short = replace(
        dense[0],
        name="<b>=short",
        frames=dense[0].frames[:20],
        times=dense[0].times[:20],
        stages=(),
    )
    results = morphogen.grade.predict(grader[0], [*dense, short], tmp_path / "grades.csv")
    expected = morphogen.grade.predict(grader[0], sparse)
    assert [r.grades for r in results[1:]] == [r.grades for r in expected]
    with (tmp_path / "grades.csv").open() as file:
        refused, *graded = csv.DictReader(file)
    assert (refused["grade"], refused["rank"]) == ("", "")
    assert "ends too early: at 95 h, before 120 h" in refused["note"]
    for row in graded:
        assert sum(float(row[f"p_{grade}"]) for grade in "ABC") == pytest.approx(1, abs=1e-3)
    for patient in (graded[:3], graded[3:]):
        ranked = sorted(patient, key=lambda row: row["rank"])
        assert [row["rank"] for row in ranked] == ["1", "2", "3"]
        assert [row["grade"] for row in ranked] == sorted(row["grade"] for row in patient)
    assert "&lt;b&gt;=short" in (tmp_path / "grades.html").read_text()


def test_probabilities_are_calibrated_on_new_specimens(grader):
    embryos = simulate(60, 14, seed=9)
    results = morphogen.grade.predict(grader[0], embryos)
    right = np.mean([r.grades == e.grades for r, e in zip(results, embryos, strict=True)])
    assert np.mean([max(r.probabilities["grade"].values()) for r in results]) == pytest.approx(
        right, abs=0.12
    )


def test_what_is_unlike_the_training_data_is_not_graded(grader):
    embryo = simulate(1, 14, seed=2)[0]
    noise = np.random.default_rng(0).integers(0, 255, embryo.frames.shape, np.uint8)
    blackout = embryo.frames * (np.arange(14) != 7)[:, None, None, None]  # At 70 hours.
    data = [
        replace(embryo, name=name, frames=frames)
        for name, frames in {"a": embryo.frames, "b": noise, "c": 0 * noise, "d": blackout}.items()
    ]
    normal, *others = morphogen.grade.predict(grader[0], data)
    assert (normal.note, normal.ranks) == ("", {"grade": 1})
    assert [(one.grades, one.note) for one in others] == [({}, UNLIKE)] * 3
    deep = replace(embryo, frames=embryo.frames * np.uint16(16))
    (same,) = morphogen.grade.predict(grader[0], [deep])
    assert same.probabilities["grade"] == pytest.approx(normal.probabilities["grade"], abs=0.05)


def test_predicted_grades_in_the_data_folder_are_no_labels(grader, tmp_path):
    data = tmp_path / "data"
    write_simulated(data, sequences=3, frames=14)
    (data / "sequences.csv").unlink()
    with pytest.raises(MorphogenError, match="own labels belong"):
        morphogen.grade.predict(grader[0], data, data / "Sequences.csv")
    assert morphogen.grade.predict(grader[0], data, tmp_path / "grades.csv")[0].grades
    shutil.copy(tmp_path / "grades.csv", data / "sequences.csv")
    assert morphogen.load(data).grade_columns == []


def test_a_version_1_model_keeps_its_answers_and_says_what_it_lacks(released, tmp_path, caplog):
    old = released.made(
        "graded",
        "some = morphogen.load(embryos, 32).subset(range(6))\n"
        "morphogen.grade.train(some, out / 'model', size=32)\n"
        "morphogen.grade.predict(out / 'model', embryos, out / 'grades.csv')",
    )
    results = morphogen.grade.predict(old / "model", released.embryos)
    assert "lacks the check" in caplog.text
    with (old / "grades.csv").open() as file:
        for result, row in zip(results, csv.DictReader(file), strict=True):
            assert (result.grades["grade"], result.ranks["grade"]) == (
                row["grade"],
                int(row["rank"]),
            )
            chance = result.probabilities["grade"][row["grade"]]
            assert chance == pytest.approx(float(row[f"p_{row['grade']}"]), abs=1e-3)
    swapped = shutil.copytree(old / "model", tmp_path / "swapped")
    shutil.copy(released.run / "model.safetensors", swapped)
    with pytest.raises(MorphogenError, match="weights of another network"):
        morphogen.grade.predict(swapped, released.embryos)


def test_the_papers_recipe_with_two_grade_columns_and_whole_sequences(tmp_path):
    embryos = [
        replace(
            e,
            grades={
                "TE": e.grades["grade"],
                **({"ICM": "good" if i % 4 else "poor"} if i % 3 else {}),
            },
        )
        for i, e in enumerate(simulate(12, 8))
    ]
    options = {"recipe": "cnn-lstm", "backbone": "resnet18.a1_in1k", "size": 32, "epochs": 1}
    found = morphogen.grade.train(embryos, tmp_path / "model", **options)
    assert (found["TE"]["sequences"], found["ICM"]["sequences"]) == (12, 8)
    whole, short = morphogen.grade.predict(
        tmp_path / "model", [embryos[0].frames, embryos[0].frames[:4]], tmp_path / "g.csv"
    )
    assert list(whole.probabilities["ICM"]) == ["good", "poor"]
    assert (short.grades, "ends too early" in short.note) == ({}, True)
    assert (tmp_path / "g.csv").read_text().startswith("sequence,grade,group,TE,TE_rank,TE_p_A")


@pytest.mark.parametrize(
    "variation",
    [
        {"cell": "gru"},
        *({"loss": loss} for loss in cnn_lstm.LOSSES),
        *({"optimizer": o} for o in cnn_lstm.OPTIMIZERS),
    ],
    ids=str,
)
def test_every_variation_learns(variation):
    torch.manual_seed(0)
    labels = torch.arange(48) % 3
    features = torch.randn(48, 3, 200) + 2 * torch.randn(3, 1, 200)[labels]
    recipe = cnn_lstm.CnnLstmGrader(GradeSettings("cnn-lstm", **variation))
    head = recipe.fit(features, labels, np.arange(48), 3, choose_runtime("cpu"))
    assert (head(features).argmax(1) == labels).float().mean() > 0.9


def test_extra_data_from_a_generator_that_saw_everything_gives_no_score(run, embryos, tmp_path):
    extra = morphogen.generate(run, count=6)
    found = morphogen.grade.train(embryos, tmp_path, extra=extra, size=32)
    assert found == {"grade": {"held_out": False, "synthetic": False}}


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3))))
def test_scores_agree_with_scikit_learn(pairs):
    truth, guess = np.array([*pairs, (0, 1), (1, 2), (2, 3), (3, 3)]).T
    matrix = scores.confusion(truth, guess, 4)
    assert scores.quadratic_kappa(matrix) == pytest.approx(
        metrics.cohen_kappa_score(truth, guess, weights="quadratic")
    )
    assert scores.balanced_accuracy(matrix) == pytest.approx(
        metrics.balanced_accuracy_score(truth, guess)
    )


def test_order_of_grades():
    assert grade_order("g", ["10", "9", "-1"], ()) == ["-1", "9", "10"]
    assert grade_order("g", ["Poor", "fair", "good"], ()) == ["good", "fair", "Poor"]
    assert grade_order("g", ["1", "2"], ["2", "1"]) == ["2", "1"]
    with pytest.raises(MorphogenError, match="--grade-order"):
        grade_order("g", ["hatched", "dead"], ())
