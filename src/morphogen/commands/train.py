import hashlib
import logging
from contextlib import nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from morphogen.clock import command_start
from morphogen.data.loading import Data, load
from morphogen.data.options import ReadOptions
from morphogen.data.pictures import save_contact_sheet
from morphogen.data.summary import announce, warn_of
from morphogen.data.timelapse import Dataset
from morphogen.data.writing import to_bytes
from morphogen.errors import require
from morphogen.staging.labels import stages_of
from morphogen.storage import PathLike, read_manifest, write_manifest
from morphogen.synthesis.copy_check import CopyCheck
from morphogen.synthesis.provenance import marks_of
from morphogen.synthesis.recipe import SHORTEST, Recipe, Sampler, Setup, recipe_type
from morphogen.synthesis.review import Reviewer
from morphogen.synthesis.run import RUN, draw, render, save_model
from morphogen.synthesis.settings import SIZES, Settings, Steering, check_given
from morphogen.training import cluster
from morphogen.training.budget import Budget
from morphogen.training.checkpoint import WEIGHTS, State, saved_state
from morphogen.training.device import Runtime, choose_runtime
from morphogen.training.folder import (
    earlier_manifest,
    require_same_data,
    require_same_settings,
    sole_writer,
)
from morphogen.training.loop import fit

log = logging.getLogger(__name__)


def train(
    data: Data,
    out: PathLike,
    *,
    recipe: str | None = None,
    minutes: float | None = None,
    steps: int | None = None,
    size: int | None = None,
    stages: int | None = None,
    symmetry: str | None = None,
    td_weight: float | None = None,
    seed: int | None = None,
    device: str = "auto",
    batch: int | None = None,
    frames: int | None = None,
    td_form: str | None = None,
    clips: str | None = None,
    widths: str | None = None,
    progan: PathLike | None = None,
    read: ReadOptions | None = None,
) -> Path:
    """Train a generator in the folder `out`, or resume the one there, and return the folder.

    A setting left at None is the run's own when it resumes, and otherwise the recipe's default.
    """
    budget, folder = Budget.of(minutes, steps, 10, command_start()), Path(out)
    asked = {
        **{"recipe": recipe, "size": size, "stages": stages, "symmetry": symmetry, "seed": seed},
        **{"td_weight": td_weight, "td_form": td_form, "batch": batch, "frames": frames},
        **{"clips": clips, "widths": widths, "progan": progan and _weights_digest(Path(progan))},
    }
    given: dict[str, Any] = {name: value for name, value in asked.items() if value is not None}
    runtime = choose_runtime(device)
    with cluster.joined(runtime), sole_writer(folder) if cluster.rank() == 0 else nullcontext():
        earlier = cluster.from_first(earlier_manifest(folder, RUN) if cluster.rank() == 0 else None)
        stored = earlier["settings"] if earlier else {}
        check_given(given, given.get("recipe") or stored.get("recipe", "fast"))
        if earlier:
            require_same_settings(folder, stored, given)
        elif progan:
            given = _with_progan(Path(progan), given)
        dataset = load(data, stored.get("size") or given.get("size"), read)
        if dataset.size not in SIZES:
            dataset = load(data, max(s for s in SIZES if s <= max(dataset.size, SIZES[0])), read)
        if earlier:
            require_same_data(folder, earlier["data"], dataset.digests())
        if earlier and budget.is_spent(saved_state(folder)):
            log.info("%s is finished. A larger --minutes or --steps extends it.", folder)
            return folder
        setup = _setup(stored or given, dataset, runtime, Path(progan) if progan else None)
        _train(setup, dataset.digests(), folder, budget)
    return folder


def _weights_digest(run: Path) -> str:
    settings = read_manifest(run, RUN)["settings"]
    require(settings["recipe"] == "mevgan", f"{run} is no mevgan run, so it has no ProGAN.")
    require(
        saved_state(run).step and read_manifest(run, RUN)["finished"], f"{run} is not finished."
    )
    return hashlib.sha256((run / WEIGHTS).read_bytes()).hexdigest()[:16]


def _with_progan(run: Path, given: dict[str, Any]) -> dict[str, Any]:
    theirs = read_manifest(run, RUN)["settings"]
    shared = {name: theirs[name] for name in ("size", "widths")}
    for name, value in shared.items():
        require(given.get(name, value) == value, f"The ProGAN in {run} has --{name} {value}.")
    return given | shared


def _setup(given: dict[str, Any], whole: Dataset, runtime: Runtime, progan: Path | None) -> Setup:
    usable = whole.lengths[whole.lengths >= SHORTEST]
    require(len(usable), f"No sequence has {SHORTEST} frames or more, which training needs.")
    if progan:
        theirs = read_manifest(progan, RUN)["pixels"]["channels"]
        require(theirs == whole.pixels.channels, f"The ProGAN in {progan} makes {theirs} channels.")
    frames = min(8 if given.get("clips") == "short" else 20, int(np.median(usable)))
    chosen = {"recipe": "fast", "frames": frames, **given, "size": whole.size}
    dataset = _long_enough(whole, chosen["recipe"], chosen["frames"], chosen.get("clips"))
    stages = stages_of(dataset, chosen.get("stages"))
    defaults = recipe_type(chosen["recipe"]).defaults(runtime, stages.labelled)
    return Setup(dataset, Settings(**defaults | chosen), stages, runtime, progan)


def _long_enough(dataset: Dataset, recipe: str, frames: int, clips: str | None) -> Dataset:
    # The published recipes stretch a sequence over their clip by repeating frames; not twofold.
    needed = SHORTEST if recipe == "fast" else max(SHORTEST, frames // 2 + 1)
    needed = frames if clips == "short" else needed
    kept = np.flatnonzero(dataset.lengths >= needed)
    require(len(kept), f"No sequence has the {needed} frames that --frames {frames} needs.")
    if cluster.rank() == 0:
        announce(dataset)
        short = [sequence.name for sequence in dataset if len(sequence) < needed]
        warn_of(f"Sequences with under {needed} frames, too short to train on", short)
    return dataset.subset(kept)


def _train(setup: Setup, digests: dict[str, str], folder: Path, budget: Budget) -> None:
    dataset, settings, stages = setup.dataset, setup.settings, setup.stages
    runtime, progan = setup.runtime, setup.progan
    torch.manual_seed(settings.seed)
    job: Recipe = recipe_type(settings.recipe)(setup)
    copies, reviewer = CopyCheck.of(dataset), Reviewer(dataset, runtime)
    inherited = list((dataset.origin or {}).get("trained_on", []))
    inherited += read_manifest(progan, RUN)["trained_on"] if progan else []
    manifest = {
        "settings": asdict(settings),
        "pixels": asdict(dataset.pixels),
        "timed": dataset.timed,
        "stage_names": stages.names,
        "labelled": stages.labelled,
        "frames": settings.frames,
        "data": digests,
        "trained_on": [marks_of(dataset), *inherited],
        "finished": False,
    }

    def sampler_of(averages: nn.ModuleDict) -> Sampler:
        torch.manual_seed(settings.seed)  # Its statistics must not depend on when it is made.
        return job.sampler(averages)

    def export(averages: nn.ModuleDict, state: State) -> None:
        sampler = sampler_of(averages)
        save_model(folder, sampler, copies)
        specimens = draw(sampler, 0, range(8), min(12, settings.frames), Steering())
        clips = [
            to_bytes(render(sampler, runtime, [one])[0].nan_to_num().numpy()) for one in specimens
        ]
        save_contact_sheet(folder / "preview.png", clips)
        progress = {"steps": state.step, "seconds": round(state.seconds, 1), "curves": state.curves}
        write_manifest(folder, RUN, manifest | progress | {"finished": budget.is_spent(state)})

    if cluster.rank() == 0:
        if not saved_state(folder).step:
            write_manifest(folder, RUN, manifest)
        log.info("Training %s on %s. Watch %s", settings.recipe, runtime, folder / "preview.png")
    _, state = fit(
        job,
        runtime,
        budget,
        settings.seed,
        folder,
        export,
        review=lambda a: reviewer(sampler_of(a)),
    )
    if cluster.rank() == 0:
        log.info("Trained for %s steps in %.0f s.", f"{state.step:,}", state.seconds)
        if not budget.steps and state.training_seconds < state.seconds / 2:
            log.warning("Preparation took most of the time. A larger --minutes extends the run.")
