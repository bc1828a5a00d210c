import logging
from contextlib import nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import Any

from morphogen.clock import command_start
from morphogen.data.loading import Data, load
from morphogen.data.options import ReadOptions
from morphogen.data.timelapse import Dataset
from morphogen.storage import PathLike, resumable_folder
from morphogen.synthesis.manifest import RunManifest
from morphogen.synthesis.planning import is_finished, plan, require_trainable, with_parent
from morphogen.synthesis.settings import SIZES, Settings, check_given
from morphogen.synthesis.trainer import train_run
from morphogen.training import cluster
from morphogen.training.budget import Budget
from morphogen.training.device import choose_runtime
from morphogen.training.folder import require_same_data, require_same_settings

_USUAL_MINUTES = 10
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
    """Train a generator in the folder `out`, or resume the one there.

    docs/commands.md explains each setting. One left at None is the run's own when it resumes,
    and otherwise the recipe's default.

    Returns:
        The run's folder.

    Raises:
        MorphogenError: The data or a setting is unfit, or differs from the run's; `out` holds
            something else; or another command is writing it.
    """
    budget = Budget.of(minutes, steps, _USUAL_MINUTES, command_start())
    folder = Path(out)
    parent = Path(progan) if progan else None
    asked = {
        "recipe": recipe,
        "size": size,
        "stages": stages,
        "symmetry": symmetry,
        "seed": seed,
        "td_weight": td_weight,
        "td_form": td_form,
        "batch": batch,
        "frames": frames,
        "clips": clips,
        "widths": widths,
        "progan": parent,
    }
    given: dict[str, Any] = {name: value for name, value in asked.items() if value is not None}
    runtime = choose_runtime(device)
    with (
        cluster.joined(runtime),
        resumable_folder(folder, RunManifest) if cluster.rank() == 0 else nullcontext() as found,
    ):
        earlier = cluster.from_first(found)
        recipe = recipe or (earlier.settings if earlier else Settings()).recipe
        check_given(given, recipe)
        if parent:
            given = with_parent(given, recipe, parent)
        if earlier:
            require_same_settings(folder, asdict(earlier.settings), given)
            given = asdict(earlier.settings)
        dataset = _at_trainable_size(data, given.get("size"), read)
        digests = dataset.digests()
        if earlier:
            require_same_data(folder, earlier.data, digests)
            if is_finished(folder, earlier, budget):
                log.info("%s is finished. A larger --minutes or --steps extends it.", folder)
                return folder
            require_trainable(folder, earlier, parent)
        train_run(plan(given, dataset, runtime, parent, earlier), digests, folder, budget)
    return folder


def _at_trainable_size(data: Data, size: int | None, read: ReadOptions | None) -> Dataset:
    dataset = load(data, size, read)
    if dataset.size in SIZES:
        return dataset
    within = [one for one in SIZES if one <= dataset.size]
    return load(data, max(within, default=SIZES[0]), read)
