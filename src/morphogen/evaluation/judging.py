"""Judge sets of generated sequences against real ones."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import torch

from morphogen.data.timelapse import Array, Dataset
from morphogen.errors import MorphogenError, require
from morphogen.evaluation import measures, resampling, stages
from morphogen.evaluation.features import Clips, Extractor, Features, dino
from morphogen.evaluation.resampling import FEWEST_SEQUENCES, Compute, Estimate
from morphogen.evaluation.standard import OPTIONAL
from morphogen.staging import scores
from morphogen.staging.labels import stages_of
from morphogen.synthesis.copy_check import CopyCheck, queries
from morphogen.synthesis.provenance import seen
from morphogen.training.device import Runtime

MOST_REAL, MOST_GENERATED = 256, 2000
_APPEARANCE = ("frame_distance", "video_distance", "precision", "recall", "variety", "change")
_SHARES = ("precision", "recall", "backward", "class_accuracy", "order_accuracy")
_FINGERPRINTED_FRAMES = 30_000


@dataclass(frozen=True)
class Candidate:
    name: str
    dataset: Dataset
    trained_on: CopyCheck | None = None  # A run's own record of its training sequences.
    curves: Sequence[dict[str, float]] = ()


@dataclass
class Result:
    candidate: Candidate
    clips: Clips
    generated: dict[str, Estimate] = field(default_factory=dict)
    stages: Array | None = None
    per_sequence: dict[str, list[Any]] = field(default_factory=dict)


@dataclass
class Judgement:
    real: Clips
    whole_real: Dataset
    stage_names: Sequence[str]
    labelled: bool
    results: list[Result]
    baseline: dict[str, Estimate] = field(default_factory=dict)
    missing: dict[str, str] = field(default_factory=dict)  # Why a measure has no number.
    notes: list[str] = field(default_factory=list)
    judge: stages.StageJudge | None = None
    copy_threshold: float = 0.0


def judge(
    candidates: Sequence[Candidate],
    real: Dataset,
    runtime: Runtime,
    frames: int | None = None,
    spans: int | None = None,
    also: Sequence[str] = (),
) -> Judgement:
    sets = [real, *(candidate.dataset for candidate in candidates)]
    frames = frames or max(3, min(10, *(int(np.median(dataset.lengths)) for dataset in sets)))
    notes: list[str] = []
    real_clips = _clips("the real data", real, frames, MOST_REAL, notes)
    results = [
        Result(c, _clips(c.name, c.dataset, frames, MOST_GENERATED, notes)) for c in candidates
    ]
    labels = stages_of(real_clips.dataset, spans)
    judgement = Judgement(real_clips, real, labels.names, labels.labelled, results, notes=notes)
    _find_copies(judgement)

    device = runtime.device
    real_features, features = _extract(judgement, dino(runtime), device)
    wanted = np.stack([own[real_clips.positions(i)] for i, own in enumerate(labels.labels)])
    computes: list[Compute] = [measures.appearance]
    if stages.StageJudge.is_possible(wanted, real_clips.dataset.groups):
        judgement.judge = stages.StageJudge(
            real_features["dino"], wanted, real_clips.dataset.groups
        )
        real_features["stages"] = judgement.judge.real_stages
        computes.append(stages.development)
    else:
        judgement.missing["stage_mse"] = "Too few real specimens have stages to train a judge on."
    for result, own in zip(results, features, strict=True):
        if len(real_clips) > 3:
            result.per_sequence["oddness"] = measures.oddness(own, real_features).tolist()
        if judgement.judge:
            own["stages"] = read = judgement.judge.read(own["dino"])
            result.stages = read.numpy()
            result.per_sequence["das"] = scores.das(read).tolist()
            result.per_sequence["tds"] = scores.tds(read, real_features["stages"]).tolist()

    for name, optional in OPTIONAL.items():
        try:
            require(
                name in also, f"Not computed. --also {name} adds it, given its network's weights."
            )
            theirs, ours = _extract(judgement, optional.extractor(device, frames), device)
        except MorphogenError as error:
            judgement.missing |= dict.fromkeys(optional.measures, str(error))
            continue
        real_features |= theirs
        features = [a | b for a, b in zip(features, ours, strict=True)]
        computes.append(optional.compute)
    _measure(judgement, computes, real_features, features)
    return judgement


def _clips(name: str, dataset: Dataset, frames: int, most: int, notes: list[str]) -> Clips:
    shortest = math.ceil(0.8 * frames)
    usable = np.flatnonzero(dataset.lengths >= shortest)
    require(len(usable), f"No sequence of {name} has the {shortest} frames that judging needs.")
    if short := len(dataset) - len(usable):
        notes.append(f"{short} sequences of {name} have under {shortest} frames and were left out.")
    if len(usable) > most:
        notes.append(f"{most} of the {len(usable):,} sequences of {name} were drawn at random.")
        usable = np.sort(np.random.default_rng(0).permutation(usable)[:most])
    return Clips(dataset.subset(usable), frames)


def _extract(
    judgement: Judgement, extractor: Extractor, device: torch.device
) -> tuple[Features, list[Features]]:
    real = judgement.real
    theirs = real.cached(extractor.key, lambda: real.features(extractor, device))
    return theirs, [result.clips.features(extractor, device) for result in judgement.results]


def _measure(
    judgement: Judgement, computes: list[Compute], real: Features, samples: list[Features]
) -> None:
    groups = judgement.real.dataset.groups
    sizes = [len(result.clips) for result in judgement.results]
    count = min(resampling.smaller_half(groups), *sizes)
    if count < FEWEST_SEQUENCES:
        why = (
            f"Too little data. It takes {FEWEST_SEQUENCES} generated sequences, and real ones "
            f"that split by group into halves of {FEWEST_SEQUENCES}. There are {min(sizes)} "
            f"generated, and {len(groups)} real in {len(set(groups))} groups."
        )
        asked = [m for o in OPTIONAL.values() if o.compute in computes for m in o.measures]
        judgement.missing |= dict.fromkeys((*_APPEARANCE, "stage_mse", *asked), why)
        return
    for compute in computes:
        judgement.baseline |= _bounded(resampling.compare(compute, None, real, groups, count))
        for result, sample in zip(judgement.results, samples, strict=True):
            result.generated |= _bounded(resampling.compare(compute, sample, real, groups, count))


def _bounded(estimates: dict[str, Estimate]) -> dict[str, Estimate]:
    def bounded(name: str, estimate: Estimate) -> Estimate:
        low = estimate.low if name in ("kid", "das") else max(0.0, estimate.low)
        high = min(1.0, estimate.high) if name.startswith(_SHARES) else estimate.high
        return replace(estimate, low=low, high=high)

    return {name: bounded(name, estimate) for name, estimate in estimates.items()}


def _find_copies(judgement: Judgement) -> None:
    real = judgement.whole_real

    def build() -> Features:
        check = CopyCheck.of(real, max(64, _FINGERPRINTED_FRAMES // len(real)), shifts=True)
        return check.to_tensors()

    check = replace(CopyCheck.from_tensors(Clips(real, 0).cached("copies v1", build)), shifts=True)
    judgement.copy_threshold = check.threshold
    if not check.threshold:
        judgement.missing["copies"] = "It takes 3 different real specimens to set the threshold."
        return
    judgement.baseline["copies"] = resampling.share((check.usual < check.threshold).numpy())
    for result in judgement.results:
        small, own = queries(result.clips.dataset), result.candidate.trained_on
        distances, nearest = check.distances(small).min(1)
        copied = (distances < check.threshold).numpy()
        if own:
            trained = seen(real, (result.candidate.dataset.origin or {})["trained_on"])
            copied = (copied & trained[nearest.numpy()]) | own.is_copy(small).numpy()
        result.generated["copies"] = resampling.share(copied)
        result.per_sequence |= {
            "is_copy": copied.tolist(),
            "nearest_real": nearest.tolist(),
            "nearest_distance": (distances / check.threshold).tolist(),
        }
