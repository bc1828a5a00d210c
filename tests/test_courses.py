from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from morphogen import load, simulate
from morphogen.synthesis.fast.courses import Courses
from morphogen.synthesis.fast.progress import stage_progress
from morphogen.synthesis.settings import Steering


@pytest.fixture(scope="module")
def courses():
    embryos = simulate(40, 12, 16)
    arrested = [replace(e, stages=["1-cell"] * 12, grades={"grade": "dead"}) for e in embryos[:4]]
    dataset = load(arrested + embryos[4:], 16)
    return dataset, Courses.of(dataset, dataset.labels, dataset.stage_names, True)


def drawn(courses, frames=12, **steering):
    rng = np.random.default_rng(0)
    return [courses.draw(rng, frames, Steering(**steering)) for _ in range(500)]


def test_drawn_courses_match_the_real_ones_and_rare_ones_keep_their_share(courses):
    dataset, model = courses
    labels = np.array([course.labels for course in drawn(model)])
    assert labels.mean(0) == pytest.approx(np.mean(dataset.labels, 0), abs=0.2)
    assert (labels[:, -1] == 0).mean() == pytest.approx(0.1, abs=0.04)
    assert (np.diff(labels) >= 0).all()
    assert len({course.labels.tobytes() for course in drawn(model, 100)}) > 400


def test_pace_and_balance(courses):
    _, model = courses
    slow, usual, quick = (np.mean([c.labels for c in drawn(model, pace=p)]) for p in (0.5, 1, 2))
    assert slow + 0.5 < usual < quick - 0.5
    assert (
        np.mean(
            [model.grades.named(c.grades)["grade"] == "dead" for c in drawn(model, balance=True)]
        )
        > 0.4
    )


def test_a_frame_does_not_depend_on_which_others_are_asked_for(courses):
    few, many = (drawn(courses[1], hours=hours) for hours in ([10, 20], range(0, 140, 10)))
    assert np.array_equal([c.progress for c in few], [c.progress[1:3] for c in many])


def test_drawn_progress_is_on_the_scale_that_training_uses(courses):
    dataset, model = courses
    count = len(dataset.stage_names)
    progress, labels = (
        np.array([getattr(c, n) for c in drawn(model)]) for n in ("progress", "labels")
    )
    assert np.array_equal((progress * count).astype(int), labels)
    real = np.mean([stage_progress(own, count) for own in dataset.labels], 0)
    assert progress.mean(0) == pytest.approx(real, abs=0.03)


@pytest.mark.parametrize(
    "steering", [{"arrest": "1-cell"}, {"pace": 0.05}, {"timeline": ["1-cell"] * 12}]
)
def test_an_altered_course_gets_the_grade_of_real_ones_like_it(courses, steering):
    _, model = courses
    assert {model.grades.named(course.grades)["grade"] for course in drawn(model, **steering)} == {
        "dead"
    }


@given(st.lists(st.integers(0, 4), min_size=1))
def test_progress_always_shows_the_stage(labels):
    assert (stage_progress(np.array(labels), 5) * 5).astype(int).tolist() == labels


@pytest.mark.parametrize(
    "steering", [{"pace": 2}, {"arrest": "2-cell"}, {"timeline": ["1-cell"] * 12}]
)
def test_timing_does_not_change_whose_kin_a_specimen_is(courses, steering):
    _, model = courses
    for seed in range(20):
        plain = model.draw(np.random.default_rng(seed), 12, Steering())
        assert model.draw(np.random.default_rng(seed), 12, Steering(**steering)).kin == plain.kin
