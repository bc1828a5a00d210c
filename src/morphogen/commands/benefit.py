import logging
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from morphogen.commands.generate import generate
from morphogen.commands.stage import labelled_only, with_stages_of
from morphogen.commands.train import train
from morphogen.data.loading import Data, load
from morphogen.data.options import ReadOptions
from morphogen.data.splits import split_by_group
from morphogen.data.timelapse import Array
from morphogen.errors import require, require_choice, require_range
from morphogen.notebook import Scores
from morphogen.scoring import group_interval, with_interval
from morphogen.staging.accuracy import frame_groups, labelled_frames
from morphogen.staging.fitting import fit_stage_model
from morphogen.storage import (
    Manifest,
    PathLike,
    output_folder,
    require_free,
    resumable_folder,
    write_json,
)
from morphogen.synthesis.settings import SIZES
from morphogen.training.budget import Budget
from morphogen.training.device import choose_runtime

_RESULT = "benefit.json"
_ENOUGH_SEEDS = 3
log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class BenefitManifest(Manifest):
    kind = "benefit test"


def benefit(
    data: Data,
    out: PathLike,
    *,
    minutes: float | None = None,
    steps: int | None = None,
    classifier_steps: int = 500,
    seeds: int = 3,
    groups: int | None = None,
    count: int = 500,
    size: int = 64,
    symmetry: str = "none",
    device: str = "auto",
    read: ReadOptions | None = None,
) -> Scores:
    """Does synthetic data help a stage model on this set? The budget is the generator's.

    `groups` trains on only that many, to see what a smaller lab would gain.
    """
    require_range("--classifier-steps", classifier_steps, 1, 1_000_000)
    require_range("--seeds", seeds, 1, 100)
    require_range("--groups", groups, 1, 1_000_000)
    require_choice("--size", size, SIZES)  # Real and synthetic frames must be equally sharp.
    folder = Path(out)
    runtime = choose_runtime(device)
    with resumable_folder(folder, BenefitManifest) as earlier:
        require_free(folder / _RESULT)
        training, unseen = split_by_group(labelled_only(load(data, size, read)))
        require(
            len(set(unseen.groups)) >= 3, "It takes 11 labelled groups, so that 3 can be held out."
        )
        kept = np.random.default_rng(0).permutation(len(set(training.groups)))[:groups]
        training = training.subset(np.flatnonzero(np.isin(training.groups, kept)))
        if not earlier:
            BenefitManifest().write(folder)
        run = train(
            training, folder / "run", minutes=minutes, steps=steps, symmetry=symmetry, device=device
        )
        truth = labelled_frames(unseen, unseen.labels)
        turns = "all" if symmetry == "all" else "mirror"
        right: dict[str, list[Array]] = {}
        for seed in range(seeds):
            made = generate(run, count=count, seed=seed, device=device)
            assert made is not None
            made = with_stages_of(training, made)
            arms = {"real": [training], "synthetic": [made], "both": [training, made]}
            for arm, datasets in arms.items():
                budget = Budget(0, classifier_steps, time.monotonic())
                model = fit_stage_model(datasets, runtime, budget, turns, seed)
                # A model of synthetic data would leave real frames blank, as unfamiliar.
                staged = model.stage(unseen, answer_all=True)
                stages = labelled_frames(unseen, [one.stages for one in staged])
                right.setdefault(arm, []).append(stages == truth)
                log.info("Seed %d, %s: accuracy %.3f", seed, arm, right[arm][-1].mean())
        result = _result({arm: np.array(runs) for arm, runs in right.items()}, frame_groups(unseen))
        result["training_groups"] = len(set(training.groups))
        with output_folder(folder, replacing=()) as new:
            write_json(new / _RESULT, result)
    for arm in right:
        log.info("%s: %s", arm, with_interval(result[arm]["accuracy"], result[arm]["interval"]))
    log.info("%s", result["verdict"])
    return Scores(result)


def _result(right: dict[str, Array], groups: Array) -> dict[str, Any]:
    """`right` has, for each arm, whether each seed got each held-out frame right."""
    rng = np.random.default_rng(0)

    def interval(values: Array) -> list[float] | None:
        def on(rows: Array) -> float:  # Seeds are resampled along with the groups.
            return float(values[rng.integers(len(values), size=len(values))][:, rows].mean())

        return group_interval(on, groups)

    result: dict[str, Any] = {
        arm: {
            "accuracy": float(hits.mean()),
            "interval": interval(hits),
            "seeds": hits.mean(1).tolist(),
        }
        for arm, hits in right.items()
    }
    difference = right["both"].astype(float) - right["real"]
    gain, (low, high) = float(difference.mean()), interval(difference) or (0, 0)
    errors_saved = gain / max(1 - result["real"]["accuracy"], 1e-9)
    change = f"accuracy changes by {gain:+.3f} (95% interval {low:+.3f} to {high:+.3f})"
    verdict = f"No gain was shown: with synthetic data added, {change}."
    if low > 0:
        verdict = f"Synthetic data helps: {change}, which is {errors_saved:.0%} fewer errors."
    elif high < 0:
        verdict = f"Synthetic data harms: {change}."
    if len(difference) < _ENOUGH_SEEDS and (low > 0 or high < 0):
        verdict = f"It takes {_ENOUGH_SEEDS} seeds to tell a change from chance. So far, {change}."
    summary = {"gain": gain, "gain_interval": [low, high], "errors_saved": errors_saved}
    return result | summary | {"held_out_groups": len(set(groups)), "verdict": verdict}
