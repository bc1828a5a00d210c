import itertools
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax

from morphogen import TimeLapse, load
from morphogen.nets.appearance import FEATURES
from morphogen.scoring import best_temperature, calibration_error
from morphogen.staging.chain import Chain
from morphogen.staging.cohorts import MOMENTS, cohort_window, cohorts_of
from morphogen.staging.features import CHANGES, Features
from morphogen.staging.filling import filled
from morphogen.staging.onsets import BEFORE, NOT_REACHED, SEEN, SKIPPED, Onset, onsets_of
from morphogen.staging.quick import quick_fit
from morphogen.staging.schedules import Schedules


@given(st.integers(0, 1000), st.integers(1, 5), st.integers(1, 3))
def test_the_chain_agrees_with_listing_every_order(seed, frames, onsets):
    torch.manual_seed(seed)
    schedules = Schedules(torch.rand(2, onsets).sort().values, torch.tensor([4, 9]), torch.zeros(2))
    shares = np.linspace(0, 1, frames)
    chain = Chain.of(
        schedules, [shares, np.linspace(0, 1, 7)], [frames, 7]
    )  # The first one gets padded.
    scores = 3 * torch.randn(2, onsets, 8)
    chances = schedules.chances(shares).double().numpy()
    orders = np.array([*itertools.combinations_with_replacement(range(frames + 1), onsets)])
    priors = chances[:, np.arange(onsets), orders].prod(2)
    prior = schedules.weights(frames).numpy() @ (priors / priors.sum(1, keepdims=True))
    skips = ((np.diff(orders) == 0) & (orders[:, 1:] > 0) & (orders[:, 1:] < frames)).sum(1)
    weights = prior * 0.3**skips * np.exp(scores[0].numpy()[np.arange(onsets), orders].sum(1))
    expected = [np.bincount(places, weights, 8) / weights.sum() for places in orders.T]
    found = chain.posterior(scores, torch.tensor(0.3))[0]
    np.testing.assert_allclose(found, expected, atol=1e-4)


def test_the_chain_survives_overwhelming_evidence_in_the_wrong_order():
    schedules = Schedules(torch.tensor([[0.2, 0.5, 0.8]]), torch.tensor([50]), torch.zeros(1))
    chain = Chain.of(schedules, [np.linspace(0, 1, 50)], [50])
    scores = -1000 * (torch.arange(51.0) - torch.tensor([45, 25, 5])[:, None]).abs()
    found = chain.posterior(scores[None], torch.tensor(0.1))[0]
    np.testing.assert_allclose(found.sum(1), 1, atol=1e-4)


def test_doubt_widens_a_seen_onsets_bounds_only_within_the_recording():
    doubt = np.array([[0, 0], [0, 4]])
    assert onsets_of(np.array([0, 0, 1, 1]), np.arange(4.0), 2, doubt)[1] == Onset(1, SEEN, 2, 0, 3)


def test_each_status_and_its_bounds():
    found = onsets_of(np.array([1, 1, -1, 2, 4]), np.array([0.0, 1, 2, 3, 10]), 6)
    assert found == [
        Onset(0, BEFORE, None, None, 0),
        Onset(1, BEFORE, None, None, 0),
        Onset(2, SEEN, 3, 1, 3),
        Onset(3, SKIPPED, None, 3, 10),
        Onset(4, SEEN, 10, 3, 10),
        Onset(5, NOT_REACHED, None, 10, None),
    ]


@given(
    st.lists(st.floats(-5, 25), min_size=1, max_size=5), st.sets(st.integers(0, 19), max_size=15)
)
def test_true_onsets_lie_within_their_bounds(true, hidden):
    true, times = np.sort(true), np.arange(20.0)
    stages = np.searchsorted(true, times, side="right")
    stages[list(hidden)] = -1
    for onset, time in zip(onsets_of(stages, times, len(true) + 1)[1:], true, strict=True):
        assert onset.earliest is None or onset.earliest < time
        assert onset.latest is None or time <= onset.latest


@pytest.mark.parametrize(
    ("given_labels", "expected"),
    [
        (["a..b.c..", "a.b....."], ["aaabbccc", "aabbbbbb"]),  # Onsets.
        (["a..b.c.c"], ["aaabbccc"]),  # Onsets, and the last frame.
        (["a.a.b.b.", "a.b.b.b."], ["aaa.bbb.", "a.bbbbb."]),  # Every second frame.
        (["a......b"], ["a......b"]),
        (["..a..b..", "...aabbb"], ["<<aaabbb", "<<<aabbb"]),
        (["...a....", "........"], ["<<<aaaaa", "........"]),
        (["aaabbbbb", "aaaabbbb", "..aabbbb"], ["aaabbbbb", "aaaabbbb", "..aabbbb"]),
    ],
)
def test_labels_are_filled_only_where_they_imply_a_stage(given_labels, expected):
    blank = TimeLapse("", np.zeros((8, 16, 16), np.uint8), np.arange(8.0))
    sequences = [
        replace(blank, name=str(number), stages=[mark.strip(".") for mark in marks])
        for number, marks in enumerate(given_labels)
    ]
    marks = {"": ".", "before a": "<"}
    found = [[marks.get(stage, stage) for stage in s.stages] for s in filled(load(sequences, 16))]
    assert list(map("".join, found)) == expected


def test_the_temperature_undoes_overconfidence():
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 1.5, (4000, 3))
    truth = (logits + rng.gumbel(size=logits.shape)).argmax(1)
    assert best_temperature(3 * logits, truth) == pytest.approx(3, rel=0.1)
    right = logits.argmax(1) == truth
    assert calibration_error(softmax(logits, 1).max(1), right) < 0.03
    assert calibration_error(np.ones(4000), right) == pytest.approx(1 - right.mean())


@pytest.mark.parametrize(("start", "span"), [(0, 1), (0, 0.75), (0.3, 0.7)])
def test_a_cohorts_window_is_recovered(start, span):
    noise = np.random.default_rng(0).normal(0, 0.2, (20, len(MOMENTS)))
    progress = 4 * (start + span * MOMENTS) ** 2 + noise
    usual = torch.tensor(4 * MOMENTS**2).expand(20, -1)
    found = cohort_window(
        progress, [30] * 20, Schedules(torch.zeros(20, 4), torch.full((20,), 30), usual)
    )
    assert (found.start, found.span) == pytest.approx((start, span), abs=0.08)


def test_a_column_that_names_each_specimen_splits_no_cohort():
    frames = np.random.default_rng(0).integers(0, 255, (8, 2, 16, 16), np.uint8)
    sequences = [
        TimeLapse(
            str(i), frames[i], np.arange(2.0), conditions={"well": f"A{i}", "drug": "ab"[i // 4]}
        )
        for i in range(8)
    ]
    cohorts = cohorts_of(load(sequences, 16))
    assert [cohorts.index(cohort) for cohort in cohorts] == [0] * 4 + [4] * 4


def blurred(count, pace, seed):
    """Specimens whose pictures show their progress only roughly, and their stages."""
    rng = np.random.default_rng(seed)
    direction = np.random.default_rng(0).normal(size=FEATURES)
    features, labels = [], []
    for _ in range(count):
        progress = np.arange(30) * pace * rng.normal(1, 0.04) / 7
        seen = progress + rng.normal(0, 0.4) + rng.normal(0, 0.3, 30)
        appearance = seen[:, None] * direction + rng.normal(size=(30, FEATURES))
        features.append(
            Features(torch.tensor(appearance).half(), torch.zeros(30, CHANGES), np.arange(30.0))
        )
        labels.append(np.minimum(progress.astype(int), 3))
    return features, labels


def test_a_slower_cohort_is_not_pulled_to_the_learnt_pace():
    stager = quick_fit(*blurred(12, 1, seed=1), stages=4)
    usual, _ = blurred(30, 1, seed=2)
    slow, _ = blurred(30, 0.8, seed=2)
    proposals = stager.propose([*usual, *slow], cohorts=[0] * 30 + [1] * 30)
    onsets = np.array([one.onsets[2].time for one in proposals])
    assert onsets[30:].mean() / onsets[:30].mean() == pytest.approx(1.25, abs=0.06)


def test_a_proposal_keeps_to_what_is_known():
    features, labels = blurred(3, 1, seed=1)
    stager = quick_fit(features, [labels[0], None, None], stages=4)
    known = np.full(30, -1)
    known[[19, 20]] = 1, 2
    (proposal,) = stager.propose(features[1:2], [known])
    assert proposal.onsets[2] == Onset(2, SEEN, 20, 19, 20)
