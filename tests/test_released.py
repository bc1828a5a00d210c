"""Runs of format version 1, as the first release wrote them."""

import shutil

import numpy as np
import pytest

import morphogen
from morphogen import MorphogenError
from morphogen.synthesis.recipe import recipe_type

pytestmark = pytest.mark.usefixtures("windows")

RECIPES = ["fast", "tdgan", "mevgan"]
TRAINING = f"""
import numpy
for recipe in {RECIPES}:
    run = morphogen.train(embryos, out / recipe, recipe=recipe, steps=2, batch=2)
    made = morphogen.generate(run, count=2, frames=3, keep_copies=True)
    numpy.save(out / f"{{recipe}}.npy", made.array())
"""


@pytest.fixture(scope="module")
def runs(released):
    return released.made("runs", TRAINING)


@pytest.mark.parametrize("recipe", RECIPES)
def test_a_released_run_generates_the_same_frames(runs, recipe):
    ours = morphogen.generate(runs / recipe, count=2, frames=3, keep_copies=True).array()
    assert np.abs(ours.astype(int) - np.load(runs / f"{recipe}.npy")).max() <= 1


@pytest.mark.parametrize("recipe", ["tdgan", "mevgan"])
def test_a_released_run_resumes(released, runs, tmp_path, recipe, caplog):
    folder = shutil.copytree(runs / recipe, tmp_path / "run")
    with caplog.at_level("INFO"):
        morphogen.train(released.embryos, folder, steps=3)
    assert "Resuming at step 2" in caplog.text
    manifest = morphogen.Run(folder).manifest
    assert (manifest.steps, manifest.finished, manifest.started_in_format) == (3, True, 1)


def test_a_recipe_with_other_networks_does_not_extend_a_released_run(
    released, runs, tmp_path, monkeypatch
):
    monkeypatch.setattr(recipe_type("fast"), "oldest_trainable_format", 2)
    folder = shutil.copytree(runs / "fast", tmp_path / "run")
    before = {path: path.read_bytes() for path in folder.glob("*.*")}
    morphogen.train(released.embryos, folder, steps=2)
    with pytest.raises(MorphogenError, match="still generates, but cannot be trained further"):
        morphogen.train(released.embryos, folder, steps=3)
    assert {path: path.read_bytes() for path in folder.glob("*.*")} == before


def test_a_released_run_knows_its_hours(runs, caplog):
    morphogen.generate(runs / "fast", count=1, hours=[10, 1000], keep_copies=True)
    assert "such as 1000" in caplog.text
