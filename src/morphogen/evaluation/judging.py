"""Judge sets of generated sequences against real ones."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch

from morphogen.data.splits import fold_numbers
from morphogen.data.timelapse import Array, Dataset
from morphogen.errors import MorphogenError, require
from morphogen.evaluation import measures, resampling, stages
from morphogen.evaluation.copies import find_copies
from morphogen.evaluation.features import Clips, Features, FeatureSource, default_features
from morphogen.evaluation.identity import TRAITS, IdentityJudge, weakest
from morphogen.evaluation.records import Candidate, Judgement, Result
from morphogen.evaluation.resampling import FEWEST_SEQUENCES, Compute, Estimate
from morphogen.evaluation.standard import STANDARD_NETWORKS
from morphogen.staging import scores
from morphogen.staging.labels import stages_of
from morphogen.training.device import Runtime

MOST_REAL = 256
MOST_GENERATED = 2000
_FEWEST_FRAMES = 3
_USUAL_FRAMES = 10
_SHORTEST_SHARE = 0.8  # A shorter sequence would repeat frames, and so seem to stand still.
_SHARES = ("precision", "recall", "backward", "class_accuracy", "order_accuracy")
_SIGNED = ("kid", "das")


@dataclass(frozen=True)
class _Seen:
    """The features of the real clips, and of each candidate's."""

    real: Features
    samples: list[Features]


def judge(
    candidates: Sequence[Candidate],
    real: Dataset,
    runtime: Runtime,
    frames: int | None = None,
    spans: int | None = None,
    also: Sequence[str] = (),
) -> Judgement:
    """Take every measure of every candidate, on `frames` evenly spaced frames of each sequence.

    `spans` sets the stage labels aside for equal spans of time. `also` names standard networks.
    """
    frames = frames or _usual_frames([real, *(candidate.dataset for candidate in candidates)])
    notes: list[str] = []
    real_clips = _clips("the real data", real, frames, MOST_REAL, notes)
    results = [
        Result(candidate, _clips(candidate.name, candidate.dataset, frames, MOST_GENERATED, notes))
        for candidate in candidates
    ]
    labels = stages_of(real_clips.dataset, spans)
    judgement = Judgement(real_clips, real, labels.names, labels.labelled, results, notes=notes)
    find_copies(judgement)

    seen = _Seen({}, [{} for _ in results])
    _add_features(seen, judgement, default_features(runtime), runtime.device)
    _judge_identity(judgement, seen)
    if len(real_clips) > measures.NEIGHBOUR:
        for result, sample in zip(results, seen.samples, strict=True):
            result.per_sequence["oddness"] = measures.oddness(sample, seen.real).tolist()

    computes: dict[Compute, Sequence[str]] = {measures.appearance: measures.APPEARANCE}
    if _read_stages(judgement, seen, labels.labels):
        computes[stages.development] = ("stage_mse",)
    for name, standard in STANDARD_NETWORKS.items():
        try:
            hint = f"Not computed. --also {name} adds it, given its network's weights."
            require(name in also, hint)
            _add_features(seen, judgement, standard.load(runtime.device, frames), runtime.device)
            computes[standard.compute] = standard.measures
        except MorphogenError as error:
            judgement.missing |= dict.fromkeys(standard.measures, str(error))
    _compare(judgement, seen, computes)
    return judgement


def _usual_frames(datasets: Sequence[Dataset]) -> int:
    shortest = min(int(np.median(dataset.lengths)) for dataset in datasets)
    return max(_FEWEST_FRAMES, min(_USUAL_FRAMES, shortest))


def _clips(name: str, dataset: Dataset, frames: int, most: int, notes: list[str]) -> Clips:
    shortest = math.ceil(_SHORTEST_SHARE * frames)
    usable = np.flatnonzero(dataset.lengths >= shortest)
    require(len(usable), f"No sequence of {name} has the {shortest} frames that judging needs.")
    short = len(dataset) - len(usable)
    if short:
        notes.append(f"{short} sequences of {name} have under {shortest} frames and were left out.")
    if len(usable) > most:
        notes.append(f"{most} of the {len(usable):,} sequences of {name} were drawn at random.")
        usable = np.sort(np.random.default_rng(0).permutation(usable)[:most])
    return Clips(dataset.subset(usable), frames)


def _add_features(
    seen: _Seen, judgement: Judgement, source: FeatureSource, device: torch.device
) -> None:
    real = judgement.real
    seen.real.update(real.cached(source.key, lambda: real.features(source, device)))
    for result, sample in zip(judgement.results, seen.samples, strict=True):
        sample.update(result.clips.features(source, device))


def _read_stages(judgement: Judgement, seen: _Seen, labels: list[Array]) -> bool:
    """Add each frame's stage to the features, if there is enough to train a judge on."""
    groups = judgement.real.dataset.groups
    wanted = np.stack([own[judgement.real.positions(i)] for i, own in enumerate(labels)])
    if not stages.StageJudge.is_possible(wanted, groups):
        judgement.missing["stage_mse"] = "Too few real specimens have stages to train a judge on."
        return False
    judgement.judge = stages.StageJudge(seen.real["dino"], wanted, groups)
    seen.real["stages"] = judgement.judge.real_stages
    for result, sample in zip(judgement.results, seen.samples, strict=True):
        read = judgement.judge.read(sample["dino"])
        sample["stages"] = read
        result.stages = read.numpy()
        result.per_sequence["das"] = scores.das(read).tolist()
        result.per_sequence["tds"] = scores.tds(read, seen.real["stages"]).tolist()
    return True


def _judge_identity(judgement: Judgement, seen: _Seen) -> None:
    groups = judgement.real.dataset.groups
    if not _enough(judgement):
        judgement.missing["identity"] = _too_little(judgement)
        return
    identity = IdentityJudge(seen.real, groups)
    for trait in TRAITS:
        if trait in identity.real:
            judgement.baseline[f"lasting_{trait}"] = identity.real[trait].estimate()
        else:
            judgement.missing[f"lasting_{trait}"] = "It does not last in real specimens either."
    half = fold_numbers(groups, 2) == 0
    halves = identity.between(seen.real, groups, half)
    if not halves:
        judgement.missing["identity"] = "Nothing that sets real specimens apart lasts in them."
        return
    judgement.baseline["identity"] = halves[weakest(halves)]
    for result, sample in zip(judgement.results, seen.samples, strict=True):
        measured = identity.measure(sample, result.clips.dataset.groups)
        for trait, lasting in measured.items():
            result.generated[f"lasting_{trait}"] = lasting.estimate()
        if not measured:
            result.missing["identity"] = "The sequences are all alike, so none has a self to keep."
            continue
        result.kept = identity.ratios(measured)
        result.generated["identity"] = result.kept[weakest(result.kept)]
        result.per_sequence["unsteadiness"] = identity.unsteadiness(measured).tolist()


def _sample_size(judgement: Judgement) -> int:
    real_half = resampling.smaller_half(judgement.real.dataset.groups)
    return min(real_half, *(len(result.clips) for result in judgement.results))


def _enough(judgement: Judgement) -> bool:
    return _sample_size(judgement) >= FEWEST_SEQUENCES


def _too_little(judgement: Judgement) -> str:
    groups = judgement.real.dataset.groups
    generated = min(len(result.clips) for result in judgement.results)
    return (
        f"Too little data. It takes {FEWEST_SEQUENCES} generated sequences, and real ones "
        f"that split by group into halves of {FEWEST_SEQUENCES}. There are {generated} "
        f"generated, and {len(groups)} real in {len(set(groups))} groups."
    )


def _compare(judgement: Judgement, seen: _Seen, computes: dict[Compute, Sequence[str]]) -> None:
    """Take the measures that need samples of one size."""
    if not _enough(judgement):
        for names in computes.values():
            judgement.missing |= dict.fromkeys(names, _too_little(judgement))
        return
    groups = judgement.real.dataset.groups
    count = _sample_size(judgement)
    for compute in computes:
        judgement.baseline |= _bounded(resampling.compare(compute, None, seen.real, groups, count))
        for result, sample in zip(judgement.results, seen.samples, strict=True):
            found = resampling.compare(compute, sample, seen.real, groups, count)
            result.generated |= _bounded(found)


def _bounded(estimates: dict[str, Estimate]) -> dict[str, Estimate]:
    """Intervals cut to the values that their measures can take."""
    bounded = {}
    for name, estimate in estimates.items():
        low = estimate.low if name in _SIGNED else max(0.0, estimate.low)
        high = min(1.0, estimate.high) if name.startswith(_SHARES) else estimate.high
        bounded[name] = replace(estimate, low=low, high=high)
    return bounded
