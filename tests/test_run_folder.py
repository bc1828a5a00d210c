"""A run's folder after users, disks and other releases have been at it."""

import json
import shutil
import signal
from dataclasses import dataclass

import pytest

import morphogen
from morphogen import MorphogenError
from morphogen.synthesis import mevgan
from morphogen.synthesis.manifest import RunManifest
from morphogen.training.checkpoint import CHECKPOINT, WEIGHTS
from morphogen.training.job import Moment
from morphogen.training.stepper import Stepper

pytestmark = pytest.mark.usefixtures("windows")


@pytest.fixture
def copy(run, tmp_path):
    return shutil.copytree(run, tmp_path / "copy")


def test_a_run_without_its_checkpoint_keeps_its_model(embryos, copy):
    model = (copy / WEIGHTS).read_bytes()
    (copy / CHECKPOINT).unlink()
    morphogen.train(embryos, copy, steps=6)
    with pytest.raises(MorphogenError, match="lost its checkpoint"):
        morphogen.train(embryos, copy, steps=7)
    assert (copy / WEIGHTS).read_bytes() == model


def test_the_advice_for_a_damaged_model_works(embryos, copy):
    model = (copy / WEIGHTS).read_bytes()
    half = len(model) // 2
    for damaged in (model[:half] + bytes(len(model) - half), (copy / CHECKPOINT).read_bytes()):
        (copy / WEIGHTS).write_bytes(damaged)
        with pytest.raises(MorphogenError, match=r"damaged.*Repeat the run's train command"):
            morphogen.Run(copy)
    morphogen.train(embryos, copy, steps=6)
    assert (copy / WEIGHTS).read_bytes() == model
    assert morphogen.Run(copy).manifest.finished


@pytest.mark.parametrize("key", ["pixels", "trained_on", "settings.size", "pixels.channels"])
def test_a_manifest_without_a_key_is_explained(copy, key):
    content = json.loads((copy / "morphogen.json").read_text())
    parent, _, name = key.rpartition(".")
    del (content[parent] if parent else content)[name]
    (copy / "morphogen.json").write_text(json.dumps(content))
    with pytest.raises(MorphogenError, match=f"damaged.*{name}"):
        morphogen.Run(copy)


@pytest.fixture(scope="module")
def progan(embryos, tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs") / "progan"
    return morphogen.train(embryos, folder, recipe="mevgan", steps=1, batch=2)


def test_a_resumed_run_keeps_what_it_inherited_and_its_recipe_settings(
    progan, tmp_path, monkeypatch
):
    data = [embryo.frames for embryo in morphogen.simulate(4, 4)]
    options = {"recipe": "mevgan", "batch": 2, "progan": progan}
    with monkeypatch.context() as patch:
        patch.setattr(Stepper, "step", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            morphogen.train(data, tmp_path, steps=1, **options)
    with pytest.raises(MorphogenError, match="same --progan again"):
        morphogen.train(data, tmp_path, steps=1)
    morphogen.train(data, tmp_path, steps=1, **options)

    @dataclass(frozen=True)
    class Later(mevgan.MeVGANSettings):
        penalty_weight: float = 99.0

    monkeypatch.setattr(mevgan, "MeVGANSettings", Later)
    used = []
    step = Stepper.step

    def watched(self, moment):
        used.append(self.job.own.penalty_weight)
        return step(self, moment)

    monkeypatch.setattr(Stepper, "step", watched)
    manifest = RunManifest.read(morphogen.train(data, tmp_path, steps=2))
    assert manifest.trained_on[1:] == RunManifest.read(progan).trained_on
    assert used == [manifest.recipe_settings["penalty_weight"]] == [10]


def test_mevgan_is_never_best_before_its_plugin_trains(embryos, tmp_path, monkeypatch):
    answers = {}

    def ask(self, moment):
        for progress in (0.3, 0.74, 0.9):
            self.job.growth.reached = progress
            answers[progress] = self.job.may_be_best(Moment(1000, progress))
        signal.raise_signal(signal.SIGINT)
        signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(Stepper, "step", ask)
    with pytest.raises(KeyboardInterrupt):
        morphogen.train(embryos, tmp_path, recipe="mevgan", steps=9)
    assert answers == {0.3: False, 0.74: False, 0.9: True}
