"""Identity, variety, detail and advice: the parts of evaluation that are read from pixels."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from quick_judge import use_quick_judge
from scipy.ndimage import gaussian_filter
from spoilers import CHANGES_OF_IDENTITY, CONTROLS, ONE_SPECIMEN

from morphogen import evaluate, load, simulate
from morphogen.evaluation import advice
from morphogen.evaluation.features import patches
from morphogen.evaluation.identity import TRAITS, IdentityJudge
from morphogen.evaluation.records import Training

STRAINS = np.array([[1, 0.3, 0], [0.2, 1, 0.1], [0.9, 0.9, 0]])


def colonies(count, seed, side=64):
    """Simulated colonies with their own strain, oval and speckles. One in six never grows."""
    rng = np.random.default_rng(seed)
    axis = np.linspace(-1, 1, side)
    clips = []
    for _ in range(count):
        wide, high = rng.uniform(0.5, 0.9, 2) * (1 if rng.random() > 1 / 6 else 0.2)
        distance = np.hypot(axis / wide, axis[:, None] / high)
        cover = np.clip((np.linspace(0.4, 1, 8)[:, None, None] - distance) * 12, 0, 1)
        speckles = 0.7 + 0.4 * gaussian_filter(rng.normal(size=(side, side)), 1.2)
        colony = (cover * speckles)[..., None] * STRAINS[rng.integers(3)]
        clips.append(0.08 + colony + rng.normal(0, 0.005, colony.shape))
    return (np.clip(clips, 0, 1) * 255).astype(np.uint8)


@pytest.fixture(scope="module")
def judged(tmp_path_factory):
    unseen = colonies(40, 1)
    names = ["unspoiled", "swapped", *CHANGES_OF_IDENTITY, *ONE_SPECIMEN]
    sets = {name: CONTROLS[name](unseen, np.random.default_rng(0)) for name in names}
    folder = tmp_path_factory.mktemp("report")
    with pytest.MonkeyPatch.context() as monkeypatch:
        use_quick_judge(monkeypatch)
        return evaluate(sets, colonies(48, 0), folder)["compared"], folder


@pytest.mark.xdist_group("identity")
class TestControls:
    def test_unseen_specimens_stay_themselves_and_are_varied(self, judged):
        plain = judged[0]["unspoiled"]
        assert [plain["verdict"][index]["word"] for index in (2, 4)] == ["Yes", "Yes"]
        assert plain["kept"].keys() == TRAITS.keys()
        assert plain["identity"] == pytest.approx(1, abs=0.15)

    @pytest.mark.parametrize(
        ("fault", "trait"),
        [
            ("swapped", "outline"),
            ("spliced", "marks"),
            ("cross-faded", "colour"),
            ("recoloured", "colour"),
            ("blotted", "marks"),
            ("restless", "marks"),
            ("vanishing", "fate"),
        ],
    )
    def test_the_lost_trait_is_named(self, judged, fault, trait):
        answer = judged[0][fault]["verdict"][4]
        assert answer["rating"] in ("mixed", "bad")
        assert trait in answer["word"]

    def test_a_change_of_colour_is_not_blamed_on_the_outline(self, judged):
        assert "outline" not in judged[0]["recoloured"]["verdict"][4]["word"]

    def test_the_specimens_that_change_are_the_least_steady(self, judged):
        rows = judged[0]["vanishing"]["sequences"]
        worst = np.argsort([row["unsteadiness"] for row in rows])[-8:]
        assert (worst % 2 == 0).sum() >= 7

    @pytest.mark.parametrize("fault", ONE_SPECIMEN)
    def test_one_specimen_is_not_varied_under_any_light(self, judged, fault):
        assert judged[0][fault]["variety"] < 0.5
        assert judged[0][fault]["verdict"][2]["rating"] == "bad"

    def test_identical_sequences_get_no_figure(self, judged):
        assert judged[0]["repeated"]["identity"] is None
        assert "all alike" in judged[0]["repeated"]["verdict"][4]["reason"]

    def test_every_answer_short_of_good_says_what_would_help(self, judged):
        page = (judged[1] / "report.html").read_text(encoding="utf-8")
        for result in judged[0].values():
            for answer in result["verdict"]:
                assert bool(answer["advice"]) == (answer["rating"] != "good")
                assert answer["advice"][:40] in page
        assert "The least steady specimens: spliced" in page


@given(st.integers(0, 999), st.floats(0.3, 0.95))
def test_lasting_is_the_correlation_that_was_put_in(seed, share):
    generator = torch.Generator().manual_seed(seed)
    own = torch.randn(60, 1, 200, generator=generator)
    passing = torch.randn(60, 5, 200, generator=generator)
    development = 10 * torch.randn(1, 5, 200, generator=generator)
    values = development + share**0.5 * own + (1 - share) ** 0.5 * passing
    judge = IdentityJudge(dict.fromkeys(TRAITS.values(), values), np.arange(60))
    assert judge.real["marks"].value == pytest.approx(share, abs=0.03)


def test_patches_are_unscaled_and_show_blur_that_whole_frames_hide(monkeypatch):
    for side in (65, 80, 256):
        rows = torch.arange(side)[:, None].expand(1, 5, 3, side, side)
        cut = patches(rows)
        assert cut.shape == (1, 5, 3, 64, 64)
        assert (cut.diff(dim=3) == 1).all()

    def fine_pattern(self, clips):
        small = torch.nn.functional.adaptive_avg_pool2d(clips.float().mean(2), 64)
        return torch.stack([small.diff(dim=axis).std((2, 3)) for axis in (2, 3)], 2)

    use_quick_judge(monkeypatch)
    monkeypatch.setattr("morphogen.evaluation.features.Dino.__call__", fine_pattern)
    rng = np.random.default_rng(0)
    coarse = np.stack([embryo.frames for embryo in simulate(28, 3)]).clip(20, 235)
    enlarged = coarse.repeat(2, 2).repeat(2, 3)
    # Grain that averages to nothing over each 2 x 2 block.
    chequers = 2 * (np.indices((128, 128, 1)).sum(0) % 2) - 1
    grain = rng.integers(15, 20, size=(28, 3, 1, 1, 1)) * chequers
    sharp = (enlarged + grain).astype(np.uint8)
    real = load(sharp[:18], 128)
    found = evaluate({"sharp": sharp[18:], "soft": enlarged[18:]}, real, size=128)["compared"]
    sharp, soft = (found[name]["measures"] for name in ("sharp", "soft"))
    assert soft["frame_distance"]["value"] == pytest.approx(sharp["frame_distance"]["value"])
    assert soft["patch_distance"]["value"] > 10 * sharp["patch_distance"]["value"]
    assert soft["detail"]["value"] < 0.5
    assert found["soft"]["verdict"][0]["word"] == "No"


def test_advice_follows_the_runs_reviews():
    def reviewed(*scores):
        curves = [{"step": 100 * (n + 1), "review": score} for n, score in enumerate(scores)]
        return Training(None, [{"step": 1, "loss": 3.0}, *curves], finished=True)

    improving = reviewed(90, 70, 60, 55, 50, 46, 42, 40)
    assert "still improving" in advice.for_training(improving)
    assert "more specimens" in advice.for_training(reviewed(90, 60, 50, 48, 50, 47, 49, 47))
    assert "resume" in advice.for_training(replace(improving, finished=False))
    assert advice.was_improving(reviewed()) is None
