import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from playwright.sync_api import sync_playwright
from quick_judge import use_quick_judge
from scipy import linalg, ndimage
from spoilers import CONTROLS
from torch import nn

from morphogen import evaluate, load, simulate
from morphogen.distances import frechet
from morphogen.evaluation import stages, standard
from morphogen.evaluation.features import Clips, default_features
from morphogen.synthesis.copy_check import CopyCheck, queries
from morphogen.training.device import Runtime

HOSTILE = "<img src=x onerror=alert(1)>$\\x$"
# test_identity.py has the controls that need no large network.
JUDGED_BY_DINO = [
    "unspoiled",
    "reversed",
    "shuffled",
    "frozen",
    "swapped",
    "blurred",
    "noisy",
    "relit",
]


@given(st.integers(0, 999), st.integers(2, 12))
def test_frechet_agrees_with_scipy(seed, dimensions):
    rng = np.random.default_rng(seed)
    a, b = (rng.normal(size=(n, dimensions)) @ rng.normal(size=(dimensions,) * 2) for n in (60, 90))
    ours, theirs = np.cov(a.T), np.cov(b.T)
    expected = np.square(a.mean(0) - b.mean(0)).sum() + np.trace(
        ours + theirs - 2 * linalg.sqrtm(ours @ theirs)
    )
    assert frechet(torch.tensor(a), torch.tensor(b)) == pytest.approx(expected.real, abs=1e-4)


def test_frechet_on_fewer_samples_than_dimensions():
    a = torch.randn(50, 384, generator=torch.Generator().manual_seed(0))
    assert frechet(a, a + 0.5) == pytest.approx(384 / 4, abs=1e-4)
    assert frechet(a - a.mean(0), 2 * (a - a.mean(0))) == pytest.approx(
        float(a.var(0).sum()), abs=1e-3
    )


def test_features_do_not_depend_on_the_batch_and_hardly_on_the_precision():
    clips, cpu = Clips(load([e.frames for e in simulate(4, 3)]), 3), torch.device("cpu")
    exact, reduced = (
        default_features(Runtime(cpu, dtype)) for dtype in (torch.float32, torch.bfloat16)
    )
    one, many = (clips.features(exact, cpu, batch)["dino"] for batch in (1, 4))
    torch.testing.assert_close(one, many, atol=1e-3, rtol=1e-4)
    rounding = (clips.features(reduced, cpu)["dino"] - many).square().mean()
    assert rounding < 0.01 * many.var((0, 1)).mean()
    assert exact.key != reduced.key


def test_the_papers_measures_by_hand():
    real, ours = torch.tensor([[0.0, 1, 2, 3]] * 3), torch.tensor([[0.0, 3, 2, 3], [0, 0, 1, 3]])
    assert [stages.class_accuracy(ours, real, a) for a in (0, 1, 2)] == [5 / 8, 7 / 8, 1]
    assert [stages.order_accuracy(ours, b) for b in (1, 2, 3)] == [3 / 6, 4 / 6, 5 / 6]
    assert stages.stage_mse(ours, real) == 0.125


@pytest.fixture(scope="module")
def controls(tmp_path_factory):
    real = [
        replace(e, name=e.name + HOSTILE, stages=[s + HOSTILE for s in e.stages])
        for e in simulate(60, 6)
    ]
    unseen, rng = load(simulate(24, 6, seed=1)).array(), np.random.default_rng(0)
    sets = {name: CONTROLS[name](unseen, rng) for name in JUDGED_BY_DINO}
    sets[HOSTILE] = load(real).array()[:24]
    folder = tmp_path_factory.mktemp("report")
    return evaluate(sets, real, folder)["compared"], folder


@pytest.mark.xdist_group("controls")
class TestControls:
    @pytest.mark.parametrize("fault", ["reversed", "shuffled", "frozen", "swapped"])
    def test_faults_in_time_double_the_video_distance(self, controls, fault):
        assert (
            controls[0][fault]["video_distance"] >= 2 * controls[0]["unspoiled"]["video_distance"]
        )
        assert controls[0][fault]["verdict"][1]["rating"] != "good"

    @pytest.mark.parametrize("fault", ["blurred", "noisy"])
    def test_faults_in_pictures_raise_the_frame_distance(self, controls, fault):
        assert (
            controls[0][fault]["frame_distance"] > 1.5 * controls[0]["unspoiled"]["frame_distance"]
        )

    def test_collapse_copies_and_real_data_get_the_right_verdict(self, controls):
        results, _ = controls
        assert [answer["rating"] for answer in results["unspoiled"]["verdict"]] == ["good"] * 5
        assert "collapsed" in results["relit"]["verdict"][2]["word"]
        assert results["unspoiled"]["copies"] <= 0.05
        assert results[HOSTILE]["copies"] >= 0.95

    def test_every_measure_has_a_real_value_and_an_interval(self, controls):
        stored = json.loads((controls[1] / "metrics.json").read_text())
        for measure in stored["measures"].values():
            for one in (measure, measure["real"]):
                assert one["low"] - 1e-9 <= one["value"] <= one["high"] + 1e-9
                assert one["sequences"] >= 8
        assert stored["stage_judge_accuracy"] > 0.8
        assert {"das", "tds"} <= stored["sequences"][0].keys()
        assert {"fid", "fvd"} <= stored["not_measured"].keys() - stored["measures"].keys()

    def test_the_report_plays_offline_and_names_stay_text(self, controls):
        browser = shutil.which("chromium") or shutil.which("google-chrome")
        if not browser:
            pytest.skip("No Chromium on the PATH.")
        with sync_playwright() as playwright:
            page = playwright.chromium.launch(executable_path=browser).new_page(offline=True)
            events = []
            for kind in ("dialog", "pageerror", "requestfailed"):
                page.on(kind, lambda event: events.append(event))
            page.goto((controls[1] / "report.html").as_uri())
            page.locator("#time").fill("5")
            places = page.locator(".clip").evaluate_all(
                "clips => clips.map(clip => getComputedStyle(clip).backgroundPositionX)"
            )
            assert set(places) == {"100%"}
            assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
            assert HOSTILE in page.inner_text("body")
            assert not events


DISGUISES = {
    "mirrored": lambda clips: clips[:, :, :, ::-1],
    "quarter turn": lambda clips: np.rot90(clips, 1, (2, 3)),
    "any turn": lambda clips: ndimage.rotate(clips, 25, (2, 3), False, order=1, mode="nearest"),
    "shifted": lambda clips: ndimage.shift(clips, (0, 0, 5, -3, 0), order=0, mode="nearest"),
    "retimed": lambda clips: clips[:, [0, 0, 1, 2, 2, 3, 5, 6]],
    "reversed": lambda clips: clips[:, ::-1],
}


@pytest.fixture(scope="module")
def known():
    dataset = load(simulate(30, 8))
    return dataset.array()[:10], CopyCheck.of(dataset, shifts=True)


@pytest.mark.parametrize("disguise", DISGUISES)
def test_disguised_copies_are_found(known, disguise):
    clips, check = known
    assert check.is_copy(queries(load(DISGUISES[disguise](clips)))).all()


def test_too_little_data_gives_a_statement(tmp_path):
    metrics = evaluate(simulate(2, 8, seed=1), simulate(3, 8), tmp_path)
    assert (metrics["frame_distance"], metrics["copies"]) == (None, None)
    assert "Too little data" in (tmp_path / "report.html").read_text()


def test_a_run_is_judged_and_real_features_are_cached(cli, run, embryos, tmp_path, monkeypatch):
    arguments = ["evaluate", run, "--real", embryos, "--count", 8, "--frames", 3]
    assert "Realistic? No" in cli(*arguments, "--out", tmp_path / "a")[1]
    assert "Training curves" in (tmp_path / "a/report.html").read_text()
    assert "Step</text>" in (tmp_path / "a/figures/training-curves-1.svg").read_text("utf-8")
    embedded, features = [], Clips.features
    monkeypatch.setattr(
        Clips, "features", lambda self, *a: embedded.append(len(self)) or features(self, *a)
    )
    cli(*arguments, "--out", tmp_path / "b")
    assert embedded == [8]
    assert (tmp_path / "a/metrics.json").read_text() == (tmp_path / "b/metrics.json").read_text()


class SmallI3D(nn.Module):
    def forward(
        self, x, rescale: bool = False, resize: bool = False, return_features: bool = False
    ):
        assert rescale
        assert resize
        assert return_features
        assert x.shape[1] == 3
        return nn.functional.adaptive_avg_pool3d(x / 255, (4, 10, 10)).mean(1).flatten(1)


class SmallInception(nn.Module):
    def __init__(self, name, features, path):
        super().__init__()
        self.layer = nn.Linear(12, 5)
        self.load_state_dict(torch.load(path))

    def forward(self, images):
        assert images.dtype == torch.uint8
        pooled = nn.functional.adaptive_avg_pool2d(images / 255, 2).flatten(1)
        return pooled, self.layer(pooled)


@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_standard_networks_load_from_files_or_are_reported_missing(tmp_path, monkeypatch):
    def offline(*_, **__):
        raise OSError("offline")

    monkeypatch.setenv("MORPHOGEN_WEIGHTS", str(tmp_path))
    monkeypatch.setattr("torch.hub.download_url_to_file", offline)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", offline)
    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", offline)
    use_quick_judge(monkeypatch)
    monkeypatch.setattr(
        "torch_fidelity.feature_extractor_inceptionv3.FeatureExtractorInceptionV3", SmallInception
    )
    real, dark = load(simulate(24, 9)), load(simulate(12, 9, seed=1)).array() // 2
    missing = evaluate(dark, real, also=["fid", "fvd"])["not_measured"]
    assert all("weights are missing" in missing[name] for name in ("fid", "kid", "is", "fvd"))

    torch.jit.script(SmallI3D()).save(tmp_path / standard.I3D_FILE)
    torch.save(
        {"layer.weight": torch.randn(5, 12), "layer.bias": torch.zeros(5)},
        tmp_path / standard.INCEPTION_FILE,
    )
    measures = evaluate(dark, real, also=["fid", "fvd"])["measures"]
    assert all(
        measures[n]["value"] > 5 * abs(measures[n]["real"]["value"]) for n in ("fid", "kid", "fvd")
    )
    assert measures["is"]["value"] >= 1


def test_imagenet_inception_has_its_own_name():
    inception = standard.STANDARD_NETWORKS["inception-v3"]
    cpu = torch.device("cpu")
    features = Clips(load(simulate(1, 3)), 3).features(inception.load(cpu, 3), cpu)
    assert features["imagenet"].shape == (1, 3, 2048)
    assert inception.compute(features, features) == {
        "imagenet_inception_distance": pytest.approx(0, abs=1e-3)
    }
