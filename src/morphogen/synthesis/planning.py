"""From what the user asks and what a run's folder holds, to what is trained."""

import hashlib
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from morphogen.data.summary import announce, warn_of
from morphogen.data.timelapse import Dataset
from morphogen.errors import MorphogenError, require
from morphogen.staging.labels import stages_of
from morphogen.storage import read_checked
from morphogen.synthesis.manifest import RunManifest
from morphogen.synthesis.recipe import SHORTEST, Setup, recipe_type
from morphogen.synthesis.settings import Settings, option
from morphogen.training import cluster
from morphogen.training.budget import Budget
from morphogen.training.checkpoint import CHECKPOINT, WEIGHTS, State, load_tensors, saved_state
from morphogen.training.device import Runtime


def with_parent(given: dict[str, Any], recipe: str, parent: Path) -> dict[str, Any]:
    """The given settings, with those that come from the run in `parent`."""
    inherited = recipe_type(recipe).inherited(parent, RunManifest.read(parent))
    for name, value in inherited.items():
        require(given.get(name, value) == value, f"{parent} has {option(name)} {value}.")
    weights = hashlib.sha256(read_checked(parent / WEIGHTS)).hexdigest()[:16]
    return given | inherited | {"progan": weights}


def is_finished(folder: Path, earlier: RunManifest, budget: Budget) -> bool:
    """Whether the run has spent this budget, and its model is whole."""
    if not earlier.finished:
        return False
    state = State(step=earlier.steps, completed_minutes=earlier.completed_minutes)
    if earlier.started_in_format == 1 and not budget.is_spent(state):
        state = saved_state(folder)  # Only the checkpoint recorded the minutes.
    if not budget.is_spent(state):
        return False
    try:
        tensors, _ = load_tensors(folder / WEIGHTS)
    except MorphogenError:
        return False
    return any(name.startswith("sampler.") for name in tensors)


def require_trainable(folder: Path, earlier: RunManifest, parent: Path | None) -> None:
    """Refuse to train further where that would spoil the run."""
    recipe = earlier.settings.recipe
    require(
        earlier.started_in_format >= recipe_type(recipe).oldest_trainable_format,
        f"{folder} was trained by an earlier Morphogen, whose {recipe} recipe had other networks. "
        "It still generates, but cannot be trained further. Train a new run with another --out.",
    )
    if (folder / CHECKPOINT).exists():
        return
    require(
        not (earlier.steps or (folder / WEIGHTS).exists()),
        f"{folder} has lost its {CHECKPOINT}, without which training cannot go on. Its model is "
        "left as it is. Put that file back, or train a new run with another --out.",
    )
    require(
        parent or not earlier.settings.progan,
        f"{folder} was started with --progan, and stopped before its first checkpoint. "
        "Give the same --progan again.",
    )


def plan(
    given: dict[str, Any],
    whole: Dataset,
    runtime: Runtime,
    parent: Path | None,
    earlier: RunManifest | None,
) -> Setup:
    """Complete the given settings, and keep the sequences that their recipe can use."""
    usable = whole.lengths[whole.lengths >= SHORTEST]
    require(len(usable), f"No sequence has {SHORTEST} frames or more, which training needs.")
    settings = replace(Settings(**given), size=whole.size)
    recipe = recipe_type(settings.recipe)
    if "frames" not in given:
        frames = min(recipe.usual_frames(settings), int(np.median(usable)))
        settings = replace(settings, frames=frames)
    dataset = _long_enough(whole, recipe.shortest_sequence(settings), settings.frames)
    stages = stages_of(dataset, settings.stages)
    defaults = recipe.defaults(runtime, stages.labelled)
    chosen = {name: value for name, value in defaults.items() if name not in given}
    return Setup(dataset, replace(settings, **chosen), stages, runtime, parent, earlier)


def _long_enough(dataset: Dataset, needed: int, frames: int) -> Dataset:
    kept = np.flatnonzero(dataset.lengths >= needed)
    require(len(kept), f"No sequence has the {needed} frames that --frames {frames} needs.")
    if cluster.rank() == 0:
        announce(dataset)
        short = [sequence.name for sequence in dataset if len(sequence) < needed]
        warn_of(f"Sequences with under {needed} frames, too short to train on", short)
    return dataset.subset(kept)
