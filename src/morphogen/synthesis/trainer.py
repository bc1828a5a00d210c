"""Train a recipe in a run's folder, and keep its model, preview and manifest up to date."""

import logging
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import torch
from torch import nn

from morphogen.data.pictures import save_contact_sheet
from morphogen.data.writing import to_bytes
from morphogen.storage import FORMAT_VERSION
from morphogen.synthesis.copy_check import CopyCheck
from morphogen.synthesis.manifest import RunManifest
from morphogen.synthesis.provenance import marks_of
from morphogen.synthesis.recipe import Recipe, Sampler, Setup, recipe_type
from morphogen.synthesis.review import Reviewer
from morphogen.synthesis.run import draw, render, save_model
from morphogen.synthesis.settings import Steering
from morphogen.training import cluster
from morphogen.training.budget import Budget
from morphogen.training.checkpoint import State
from morphogen.training.job import Moment
from morphogen.training.loop import fit

PREVIEW = "preview.png"
_PREVIEW_SEQUENCES = 8
_PREVIEW_FRAMES = 12
log = logging.getLogger(__name__)


def train_run(setup: Setup, digests: dict[str, str], folder: Path, budget: Budget) -> None:
    """`digests` are those of the data as it was given, before any sequence was left out."""
    settings = setup.settings
    torch.manual_seed(settings.seed)
    recipe = recipe_type(settings.recipe)(setup)
    keeper = _Keeper(recipe, _manifest(recipe, digests), folder, budget)
    if cluster.rank() == 0:
        if not setup.earlier:
            keeper.manifest.write(folder)
        log.info("Training %s on %s. Watch %s", settings.recipe, setup.runtime, folder / PREVIEW)
    _, state = fit(
        recipe, setup.runtime, budget, settings.seed, folder, keeper.export, review=keeper
    )
    if cluster.rank() == 0:
        log.info("Trained for %s steps in %.0f s.", f"{state.step:,}", state.seconds)
        if not budget.steps and state.training_seconds < state.seconds / 2:
            log.warning("Preparation took most of the time. A larger --minutes extends the run.")


def _manifest(recipe: Recipe, digests: dict[str, str]) -> RunManifest:
    setup = recipe.setup
    dataset = setup.dataset
    first = min(float(sequence.times[0]) for sequence in dataset)
    last = max(float(sequence.times[-1]) for sequence in dataset)
    return RunManifest(
        started_in_format=setup.earlier.started_in_format if setup.earlier else FORMAT_VERSION,
        settings=setup.settings,
        recipe_settings=recipe.kept_settings,
        pixels=dataset.pixels,
        timed=dataset.timed,
        time_span=(first, last),
        stage_names=list(setup.stages.names),
        labelled=setup.stages.labelled,
        frames=setup.settings.frames,
        data=digests,
        trained_on=_trained_on(setup),
        finished=False,
    )


def _trained_on(setup: Setup) -> list[str]:
    """Real sequences count as seen through synthetic data, and through a parent's weights."""
    if setup.earlier:
        return setup.earlier.trained_on
    through_data = (setup.dataset.origin or {}).get("trained_on", [])
    through_parent = RunManifest.read(setup.parent).trained_on if setup.parent else []
    return [marks_of(setup.dataset), *through_data, *through_parent]


class _Keeper:
    """Reviews and exports a recipe's averaged networks for the training loop."""

    def __init__(self, recipe: Recipe, manifest: RunManifest, folder: Path, budget: Budget) -> None:
        self.recipe = recipe
        self.manifest = manifest
        self.folder = folder
        self.budget = budget
        self.copies = CopyCheck.of(recipe.setup.dataset)

    @cached_property
    def reviewer(self) -> Reviewer:
        return Reviewer(self.recipe.setup.dataset, self.recipe.runtime)

    def may_be_best(self, moment: Moment) -> bool:
        return self.recipe.may_be_best(moment)

    def score(self, averages: nn.ModuleDict) -> float:
        return self.reviewer(self._sampler(averages))

    def export(self, averages: nn.ModuleDict, state: State) -> None:
        sampler = self._sampler(averages)
        save_model(self.folder, sampler, self.copies)
        self._save_preview(sampler)
        # Last, since a manifest that says "finished" promises the rest.
        replace(
            self.manifest,
            finished=self.budget.is_spent(state),
            steps=state.step,
            seconds=round(state.seconds, 1),
            completed_minutes=state.completed_minutes,
            curves=state.curves,
        ).write(self.folder)

    def _sampler(self, averages: nn.ModuleDict) -> Sampler:
        # Its statistics must not depend on when it is made.
        torch.manual_seed(self.recipe.settings.seed)
        return self.recipe.sampler(averages)

    def _save_preview(self, sampler: Sampler) -> None:
        frames = min(_PREVIEW_FRAMES, self.recipe.settings.frames)
        clips = []
        for specimen in draw(sampler, 0, range(_PREVIEW_SEQUENCES), frames, Steering()):
            clip = render(sampler, self.recipe.runtime, [specimen])[0]
            clips.append(to_bytes(clip.nan_to_num().numpy()))
        save_contact_sheet(self.folder / PREVIEW, clips)
