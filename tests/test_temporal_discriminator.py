from functools import cache
from itertools import combinations_with_replacement

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats
from statsmodels.formula.api import ols

from morphogen import load, simulate
from morphogen.nets.tganv2 import Generator
from morphogen.staging import scores
from morphogen.staging.decoding import viterbi
from morphogen.staging.labels import stages_of, time_spans
from morphogen.staging.temporal_discriminator import TemporalDiscriminator, development_loss
from morphogen.synthesis.recipe import Setup
from morphogen.synthesis.settings import Settings
from morphogen.synthesis.temporal_loss import TemporalLoss, squared_bias
from morphogen.training.device import Runtime

REAL = np.sort(np.random.default_rng(0).integers(5, size=(12, 20)), 1).astype(float)
ORDERED = torch.arange(5.0).repeat_interleave(4)


@given(arrays(float, 20, elements=st.integers(0, 4)))
def test_tds_agrees_with_scipy_and_statsmodels(stages):
    frames, constant = np.arange(20), np.ptp(stages) == 0
    spearman = 0 if constant else stats.spearmanr(frames, stages).statistic
    error = 0 if constant else stats.linregress(frames, stages).stderr
    table = pd.DataFrame(
        {
            "stage": [*REAL.ravel(), *stages],
            "frame": np.tile(frames, 13),
            "fake": [0] * 240 + [1] * 20,
        }
    )
    f = ols("stage ~ fake + frame", table).fit().tvalues["fake"] ** 2
    ours = scores.tds(torch.tensor(stages)[None], torch.tensor(REAL))
    assert float(ours) == pytest.approx((1 - spearman * (1 - error)) * f, abs=1e-6)


def test_tds_matches_the_reference_values(real_data):
    reference = pd.read_json(
        real_data.parent / "tds-reference.json", typ="series", precise_float=True
    )
    real = torch.tensor(reference["real"], dtype=torch.float64)
    for case in reference["cases"]:
        stages = torch.tensor([case["stages"]], dtype=torch.float64)
        ours = scores.spearman(stages), scores.slope_error(stages), scores.das(stages)
        ours += scores.ancova_f(stages, real), scores.tds(stages, real)
        expected = [case[name] for name in ("spearman", "slope_se", "das", "ancova_f", "tds")]
        assert list(map(float, ours)) == pytest.approx(expected, abs=1e-6), case["name"]


def spoiled(clip):
    order = torch.randperm(len(clip), generator=torch.Generator().manual_seed(0))
    half = len(clip) // 2
    return {
        "reversed": clip.flip(0),
        "shuffled": clip[order],
        "frozen": clip[[half] * len(clip)],
        "jumping": clip[[0] * half + [-1] * (len(clip) - half)],
    }


@pytest.mark.parametrize("fault", spoiled(ORDERED))
def test_the_loss_ranks_an_ordered_clip_first(fault):
    real = torch.tensor(REAL).float()
    assert (
        development_loss(spoiled(ORDERED)[fault], real).mean()
        > 2 * development_loss(ORDERED, real).mean()
    )


@pytest.mark.parametrize(("offset", "spread"), [(0, 1), (0, 3), (2, 0), (2, 3)])
def test_squared_bias_ignores_variety(offset, spread):
    noise = torch.randn(5, 100_000, generator=torch.Generator().manual_seed(0))
    assert squared_bias(offset + spread * noise, 0) == pytest.approx(offset**2, abs=0.1)


@cache
def trained(form):
    torch.manual_seed(0)
    dataset, settings = load(simulate(24, 12)), Settings(symmetry="all", td_form=form)
    setup = Setup(
        dataset, settings, stages_of(dataset), Runtime(torch.device("cpu"), torch.float32)
    )
    return TemporalLoss(setup, dataset.rows.reshape(24, 12), paints=True)


@pytest.mark.parametrize("form", ["sum", "stages"])
def test_it_ranks_unseen_pictures(form):
    temporal = trained(form)
    clips = 2 * temporal.td.runtime.images(load(simulate(4, 12, seed=5)).array()) - 1

    def loss(frames):
        torch.manual_seed(0)
        return temporal(clips[:, frames])

    ordered = loss(torch.arange(12))
    assert all(loss(bad) > 1.5 * ordered for bad in spoiled(torch.arange(12)).values())


@pytest.mark.parametrize("form", ["sum", "stages", "product"])
def test_its_gradient_reaches_and_improves_a_generator(form):
    temporal = trained(form)
    torch.manual_seed(0)
    generator, noise = Generator(64, 1), torch.rand(2, 256)

    def loss():
        torch.manual_seed(0)
        clips = generator.render(generator.states(noise, 4).flatten(0, 1)).unflatten(0, (2, 4))
        return temporal(clips, torch.arange(0, 12, 3))

    before = loss()
    before.backward()
    assert generator.seed.weight.grad.abs().sum() > 0
    torch.nn.utils.clip_grad_norm_(generator.parameters(), 2e-5)
    torch.optim.SGD(generator.parameters(), 1).step()
    assert loss() < before


def test_unlabelled_frames_are_filled_in_order():
    td = trained("stages").td
    dataset = load(simulate(2, 12, seed=7))
    truth = dataset.labels
    partial = TemporalDiscriminator(stages_of(load(simulate(24, 12))), td.runtime)
    partial.classifier.head = td.classifier.head
    gaps = [np.where(np.arange(12) % 3, -1, truth[0]), np.full(12, -1)]
    partial.stages = type(td.stages)(dataset.stage_names, gaps, True)
    filled = partial.completed_labels(dataset)
    assert np.array_equal(filled[0][::3], truth[0][::3])
    assert (np.array(filled) == np.array(truth)).mean() > 0.8


@given(arrays(float, (5, 3), elements=st.floats(-9, 0)))
def test_viterbi_equals_brute_force(evidence):
    path, frames = viterbi(evidence), np.arange(5)
    best = max(evidence[frames, p].sum() for p in combinations_with_replacement(range(3), 5))
    assert (np.diff(path) >= 0).all()
    assert evidence[frames, path].sum() == pytest.approx(best)


def test_spans_of_time_are_equal():
    assert np.bincount(time_spans(np.arange(20.0), 5)).tolist() == [4] * 5
    assert time_spans(np.arange(20.0), 20).tolist() == list(range(20))
    assert time_spans(np.array([0.0, 1, 2, 100]), 2).tolist() == [0, 0, 0, 1]
