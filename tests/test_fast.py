from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.decomposition import PCA

from morphogen import MorphogenError, Run, load, simulate, train
from morphogen.nets.fast import IDENTITY, Generator, References, Wanted
from morphogen.nets.fast_discriminators import FineDetail
from morphogen.synthesis.fast.foresight import Foresight, Seen, plausible
from morphogen.synthesis.fast.lessons import draw_lessons
from morphogen.synthesis.fast.losses import as_saved, overshoot, pixel_gap, texture
from morphogen.synthesis.fast.sketches import Sketcher
from morphogen.synthesis.fast.staged import SeenStages
from morphogen.synthesis.fast.tracks import Tracks, interpolated

STEPS = np.linspace(0, 1, 12)


def tracks_of(sketches):
    knots = np.tile(STEPS, (len(sketches), 1))
    return Tracks(knots, knots, sketches)


def blends(tracks, count=500):
    rng = np.random.default_rng(0)
    everyone = np.ones(len(tracks), bool)
    rows = rng.integers(len(tracks), size=count)
    return np.array([tracks.between(row, everyone, rng.random(), 0.5, STEPS) for row in rows])


def test_a_layout_is_the_principal_components_of_a_thumbnail():
    dataset = load(simulate(12, 6, 16), 16)
    images = torch.from_numpy(dataset.take(dataset.rows)).movedim(-1, 1) / 255
    sketcher = Sketcher(1, 4, 3)
    sketcher.fit(torch.cat([images.flatten(1), torch.rand(72, 512)], 1))
    pixels = images.flatten(1).double().numpy()
    reference = PCA(4, svd_solver="full").fit(pixels)
    pictures = sketcher.pictures(sketcher.layout_of(images)).flatten(1)
    expected = reference.inverse_transform(reference.transform(pixels))
    assert pictures.numpy() == pytest.approx(expected, abs=1e-4)


def test_nothing_pushes_a_pixel_that_is_black_like_the_real_one():
    painted = torch.tensor([-0.01, 0.01, 1.01], requires_grad=True)
    real = torch.tensor([0.0, 0.0, 1.0])
    (as_saved(painted).sum() + pixel_gap(painted, real).abs().sum() + overshoot(painted)).backward()
    assert painted.grad.tolist() == [0, 2, 0]


def test_an_empty_channels_faint_detail_is_not_blown_up():
    images = torch.rand(4, 2, 32, 32) * torch.tensor([0.2, 0.002])[:, None, None]
    detail = FineDetail(noise=0)
    detail.fit(images)
    lively, empty = detail(images).unflatten(1, (2, -1)).std((0, 2, 3, 4))
    assert empty < lively / 10


@given(st.integers(0, 1000), st.integers(2, 6), st.integers(0, 3))
def test_interpolation_agrees_with_numpy_on_padded_rows(seed, length, padding):
    rng = np.random.default_rng(seed)
    knots = np.sort(rng.random(length))
    values = rng.normal(size=length)
    at = np.concatenate([rng.uniform(-1, 2, 5), knots])
    padded = [np.pad(row, (0, padding), "edge")[None] for row in (knots, values)]
    ours = interpolated(padded[0], padded[1][..., None], at)
    assert ours.ravel() == pytest.approx(np.interp(at, knots, values))


def test_a_rare_fate_is_drawn_whole_and_keeps_its_share():
    sketches = np.random.default_rng(0).normal(0, 0.02, (10, 12, 3))
    sketches[0, 4:, 0] -= 1
    sketches[1, 8:, 0] -= 1
    darkness = -blends(tracks_of(sketches))[..., 0]
    assert (darkness[:, -1] > 0.5).mean() == pytest.approx(0.2, abs=0.05)
    assert np.abs(darkness[:, -1] - 0.5).min() > 0.35
    assert np.diff(darkness).min() > -0.15


def test_new_tracks_keep_to_one_kind_and_replay_no_real_one():
    rng = np.random.default_rng(0)
    colours = np.repeat([-1, 1], 10)[:, None, None] * STEPS[:, None]
    sketches = colours + rng.normal(0, 0.05, (20, 1, 4))
    made = blends(tracks_of(sketches))
    assert np.abs(made[:, -1].mean(1)).min() > 0.9
    assert np.abs(made[:, None] - sketches).max((2, 3)).min() > 0.003


def test_a_specimen_can_show_a_stage_that_its_kin_never_reached():
    knots = np.tile(STEPS, (8, 1))
    knots[0] /= 4
    tracks = Tracks(knots, knots, knots[..., None].copy())
    made = tracks.between(0, np.zeros(8, bool), 0, 0, np.array([0.1, 0.9]))
    assert made.ravel() == pytest.approx([0.1, 0.9], abs=0.02)


def test_draws_are_as_uncertain_as_the_truth():
    rng = np.random.default_rng(0)
    known = rng.normal(size=(200, 2))
    wanted = known @ [[2.0], [-1.0]] + rng.normal(0, 0.3, (200, 1))
    draws = plausible(known, wanted, np.array([1.0, 0.5]), np.arange(200))
    assert draws.mean() == pytest.approx(1.5, abs=0.1)
    assert draws.std() == pytest.approx(0.3, rel=0.15)


def test_foresight_goes_on_at_the_specimens_own_pace_and_fills_gaps_from_both_sides():
    paces = np.random.default_rng(0).uniform(0.5, 2, 60)
    tracks = tracks_of((paces[:, None] * STEPS**2)[..., None])
    truth = 1.7 * STEPS**2
    seen = [0, 1, 2, 3, 7]
    asked = [5, 9, 11]
    foresight = Foresight(tracks, Seen(STEPS[seen], truth[seen, None]), 8, np.random.default_rng(0))
    made = foresight.sketches(STEPS[asked])[..., 0]
    assert made == pytest.approx(np.tile(truth[asked], (8, 1)), abs=0.02)


def test_known_labels_overrule_the_foreseen_stages():
    embryo = simulate(1, 3, 16)[0]
    embryo = replace(embryo, times=np.array([0, 10, 40.0]), stages=["a", "a", "b"])
    grid = np.linspace(0, 100, 101)
    known = SeenStages.of(embryo, ["a", "b", "c"])
    hasty = known.course(grid, (grid / 5).clip(0, 1), np.array([5, 60]))
    assert hasty.stages == ["a", "c"]
    assert 10 < hasty.onsets["b"] <= 40 < hasty.onsets["c"]
    idle = known.course(grid, 0 * grid, np.array([5, 60]))
    assert idle.stages == ["a", "b"]
    assert idle.onsets["c"] == np.inf


@given(st.lists(st.integers(3, 400), min_size=2, max_size=12), st.integers(0, 1000))
def test_lessons_are_about_distinct_frames_after_their_first_reference(lengths, seed):
    lengths = np.array(lengths)
    referring = len(lengths) // 2
    wanted, references = draw_lessons(np.random.default_rng(seed), lengths, referring, 0.5)
    assert (wanted[:, 0] >= 0).all()
    assert (wanted[:, 0] < wanted[:, 1]).all()
    assert (wanted[:, 1] < lengths).all()
    wanted = wanted[-referring:]
    assert ((references >= 0) & (references < lengths[-referring:, None])).all()
    assert (references[:, 0] < wanted[:, 0]).all()
    assert ((references[:, 1] <= references[:, 0]) | (references[:, 1] > wanted[:, 1])).all()


def test_texture_tells_the_strength_of_grain_and_not_its_places():
    grain = torch.randn(2, 1, 1, 64, 64, generator=torch.Generator().manual_seed(0)) * 0.1
    assert (texture(grain[0]) - texture(grain[1])).mean().abs() < 0.05
    assert (texture(2 * grain[0]) - texture(grain[0])).mean() == pytest.approx(np.log(2), abs=0.1)


@pytest.mark.parametrize("size", [64, 128])
def test_a_clip_depends_on_its_own_references_alone(size):
    torch.manual_seed(0)
    generator = Generator((16, 16, 8, 8, 8, 8)[: size.bit_length() - 2], 2, 5)
    shapes = [(IDENTITY,), (2, generator.flicker_size), (2, 5), (2, 2, 16, 16)]
    wanted = Wanted(*(torch.rand(3, *shape) for shape in shapes))
    references = References(
        torch.rand(1, 2, 2, size, size), torch.rand(1, 2, 2, 16, 16), torch.rand(2, 2, 2)
    )
    mixed = generator(wanted, references)
    plain = generator(wanted)
    alone = generator(
        Wanted(*(part[2:] for part in wanted)), references._replace(ahead=references.ahead[1:])
    )
    assert torch.allclose(mixed[0], plain[0], atol=1e-5)
    assert torch.allclose(mixed[2], alone[0], atol=1e-5)
    assert (mixed[2] - plain[2]).abs().mean() > 0.05


def test_futures_start_from_the_specimen_and_differ(run):
    model = Run(run)
    whole, other = load(simulate(2, 8, seed=9))
    start = replace(whole, frames=whole.frames[:3], times=whole.times[:3], stages=whole.stages[:3])
    times = [whole.times[2] + 1, 130]
    futures = model.futures(start, times, 3, seed=0)
    soon = futures[0].frames[0] * 255
    assert np.abs(soon - whole.frames[2]).mean() < np.abs(soon - other.frames[2]).mean() / 2
    assert not np.allclose(futures[0].frames, futures[1].frames, atol=0.01)
    assert np.array_equal(futures[1].frames, model.futures(start, times, 3, seed=0)[1].frames)
    assert futures[0].stages[-1] in ("morula", "blastocyst")
    with pytest.raises(MorphogenError, match="after the first frame"):
        model.futures(start, [-5], 3, seed=0)


def test_it_trains_and_forecasts_in_bfloat16(embryos, tmp_path, monkeypatch):
    monkeypatch.setattr("morphogen.training.device._has_bfloat16", lambda device: True)
    few = load(embryos).subset(range(3))
    model = Run(train(few, tmp_path, steps=1, batch=2, stages=2, symmetry="all"))
    assert model.runtime.dtype == torch.bfloat16
    (future,) = model.futures(few[0], [few[0].times[3] + 1], 1, seed=0)
    assert np.abs(future.frames[0] * 255 - few[0].frames[3]).mean() < 15
