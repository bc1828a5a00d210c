"""Our default measures. Each compares a sample of sequences with a real reference."""

import math

import torch
from torch import Tensor

from morphogen.distances import frechet
from morphogen.evaluation.features import Features

NEIGHBOUR = 3  # Precision, recall and oddness reach as far as this nearest neighbour.
APPEARANCE = (
    "frame_distance",
    "video_distance",
    "precision",
    "recall",
    "variety",
    "variety_of_looks",
    "variety_of_form",
    "change",
    "detail",
)
_FORMS_COMPARED = 32  # Sequences that are set against all the others. More add only time.
_TINY = 1e-9


def appearance(sample: Features, reference: Features) -> dict[str, float]:
    ours = sample["dino"]
    theirs = reference["dino"]
    precision, recall = precision_and_recall(ours, theirs)
    looks = _ratio(ours.std(0).mean(), theirs.std(0).mean())
    form = _ratio(form_spread(sample["outline"]), form_spread(reference["outline"]))
    found = {
        "frame_distance": frame_distance(ours, theirs),
        "video_distance": video_distance(sample, reference),
        "precision": precision,
        "recall": recall,
        # Light alone spreads the looks, and the form is blind to colour, so it takes both.
        "variety": min(looks, form),
        "variety_of_looks": looks,
        "variety_of_form": form,
        "change": _ratio(_steps(ours, 1).mean(), _steps(theirs, 1).mean()),
        "detail": _ratio(sample["detail"].mean(), reference["detail"].mean()),
    }
    if "patches" in sample:
        found["patch_distance"] = frame_distance(sample["patches"], reference["patches"])
    return found


def frame_distance(ours: Tensor, theirs: Tensor) -> float:
    """The Fréchet distance of all frames of two sets of clips (N, T, D)."""
    return frechet(ours.flatten(0, 1), theirs.flatten(0, 1))


def form_spread(outlines: Tensor) -> Tensor:
    """How far two sequences' outlines (N, T, D) lie apart, turned and mirrored to fit best."""
    side = math.isqrt(outlines.shape[2])
    maps = outlines.unflatten(2, (side, side))
    poses = [flipped.rot90(turns, (2, 3)) for flipped in (maps, maps.flip(3)) for turns in range(4)]
    chosen = outlines[:_FORMS_COMPARED].flatten(1)
    gaps = torch.stack([torch.cdist(chosen, pose.flatten(1)) for pose in poses]).amin(0)
    others = ~torch.eye(*gaps.shape, dtype=torch.bool)
    return gaps[others].mean()


def precision_and_recall(ours: Tensor, theirs: Tensor) -> tuple[float, float]:
    """Kynkäänniemi et al. 2019, on frames (N, T, D), with neighbours from other sequences only."""
    across = torch.cdist(ours.flatten(0, 1), theirs.flatten(0, 1))
    among_theirs = (across <= _radii(theirs)).any(1)
    among_ours = (across <= _radii(ours)[:, None]).any(0)
    return float(among_theirs.float().mean()), float(among_ours.float().mean())


def _radii(clips: Tensor) -> Tensor:
    frames = clips.flatten(0, 1)
    gaps = torch.cdist(frames, frames)
    owner = torch.arange(len(clips)).repeat_interleave(clips.shape[1])
    gaps[owner[:, None] == owner] = torch.inf
    return gaps.topk(NEIGHBOUR, largest=False).values[:, -1]


def _ratio(ours: Tensor, theirs: Tensor) -> float:
    return float(ours / (theirs + _TINY))


def _steps(clips: Tensor, lag: int) -> Tensor:
    """For each clip, how far its features move in `lag` frames."""
    return (clips[:, lag:] - clips[:, :-lag]).norm(dim=2).mean(1)


def _main_axes(rows: Tensor, count: int) -> Tensor:
    axes = torch.linalg.svd(rows - rows.mean(0), full_matrices=False).Vh
    return axes[:count].T


def describe(clips: Features, reference: Features) -> Tensor:
    """About 20 numbers for each sequence, few enough to compare steadily on small samples.

    They hold its path along the real development, its looks, how far it moves over short and
    long gaps, and how well what is particular to the specimen lasts from frame to frame.
    """
    ours = clips["dino"]
    real = reference["dino"]
    frames = ours.shape[1]
    path = (ours - real.mean((0, 1))) @ _main_axes(real.mean(0), 2)
    phases = (torch.arange(frames) + 0.5) * math.pi / frames
    slow_waves = torch.outer(phases, torch.arange(min(4, frames))).cos()
    parts = [(path.mT @ slow_waves).flatten(1), ours.mean(1) @ _main_axes(real.mean(1), 3)]
    lags = sorted({1, max(1, frames // 3), 2 * frames // 3})
    for name in ("dino", "thumbnail"):
        floor = 0.1 * _steps(reference[name], 1).mean() + 1e-6  # A frozen clip has no logarithm.
        parts += [(_steps(clips[name], lag) + floor).log()[:, None] for lag in lags]
        own = clips[name] - reference[name].mean(0)
        lasting = torch.cosine_similarity(own[:, 1:], own[:, :-1], 2).mean(1)
        parts.append(lasting[:, None])
    return torch.cat(parts, 1)


def standardised_descriptions(sample: Features, reference: Features) -> tuple[Tensor, Tensor]:
    ours = describe(sample, reference)
    theirs = describe(reference, reference)
    mean = theirs.mean(0)
    spread = theirs.std(0) + 1e-6
    return (ours - mean) / spread, (theirs - mean) / spread


def video_distance(sample: Features, reference: Features) -> float:
    return frechet(*standardised_descriptions(sample, reference))


def oddness(sample: Features, reference: Features) -> Tensor:
    """For each sequence, its distance from the nearest real ones, to find the worst."""
    gaps = torch.cdist(*standardised_descriptions(sample, reference))
    return gaps.topk(min(NEIGHBOUR, gaps.shape[1]), largest=False).values.mean(1)
