"""Our default measures. Each compares a sample of sequences with a real reference."""

import math

import torch
from torch import Tensor

from morphogen.distances import frechet
from morphogen.evaluation.features import Features

_NEIGHBOUR = 3


def appearance(sample: Features, reference: Features) -> dict[str, float]:
    ours, theirs = sample["dino"], reference["dino"]
    precision, recall = precision_and_recall(ours, theirs)
    return {
        "frame_distance": frechet(ours.flatten(0, 1), theirs.flatten(0, 1)),
        "video_distance": video_distance(sample, reference),
        "precision": precision,
        "recall": recall,
        "variety": float(ours.std(0).mean() / (theirs.std(0).mean() + 1e-9)),
        "change": float(_steps(ours, 1).mean() / (_steps(theirs, 1).mean() + 1e-9)),
    }


def precision_and_recall(ours: Tensor, theirs: Tensor) -> tuple[float, float]:
    """Kynkäänniemi et al. 2019, on frames (N, T, D), with neighbours from other sequences only."""

    def radii(clips: Tensor) -> Tensor:
        gaps = torch.cdist(clips.flatten(0, 1), clips.flatten(0, 1))
        owner = torch.arange(len(clips)).repeat_interleave(clips.shape[1])
        gaps[owner[:, None] == owner] = torch.inf
        return gaps.topk(_NEIGHBOUR, largest=False).values[:, -1]

    across = torch.cdist(ours.flatten(0, 1), theirs.flatten(0, 1))
    inside_theirs, inside_ours = across <= radii(theirs), across <= radii(ours)[:, None]
    return float(inside_theirs.any(1).float().mean()), float(inside_ours.any(0).float().mean())


def _steps(clips: Tensor, lag: int) -> Tensor:
    return (clips[:, lag:] - clips[:, :-lag]).norm(dim=2).mean(1)


def _main_axes(rows: Tensor, count: int) -> Tensor:
    return torch.linalg.svd(rows - rows.mean(0), full_matrices=False)[2][:count].T


def describe(clips: Features, reference: Features) -> Tensor:
    """About 20 numbers for each sequence, few enough to compare steadily on small samples.

    They hold its path along the real development, its looks, how far it moves over short and
    long gaps, and how well what is particular to the specimen lasts from frame to frame.
    """
    real, frames = reference["dino"], clips["dino"].shape[1]
    path = (clips["dino"] - real.mean((0, 1))) @ _main_axes(real.mean(0), 2)
    waves = (
        (torch.arange(frames) + 0.5)[:, None] * torch.arange(min(4, frames)) * math.pi / frames
    ).cos()
    parts = [(path.mT @ waves).flatten(1), clips["dino"].mean(1) @ _main_axes(real.mean(1), 3)]
    for name in ("dino", "pixels"):
        floor = 0.1 * _steps(reference[name], 1).mean() + 1e-6
        for lag in sorted({1, max(1, frames // 3), 2 * frames // 3}):
            parts.append((_steps(clips[name], lag) + floor).log()[:, None])
        own = clips[name] - reference[name].mean(0)
        lasting = torch.cosine_similarity(own[:, 1:], own[:, :-1], 2).mean(1)
        parts.append(lasting[:, None])
    return torch.cat(parts, 1)


def standardised_descriptions(sample: Features, reference: Features) -> tuple[Tensor, Tensor]:
    ours, theirs = describe(sample, reference), describe(reference, reference)
    std, mean = torch.std_mean(theirs, 0)
    return (ours - mean) / (std + 1e-6), (theirs - mean) / (std + 1e-6)


def video_distance(sample: Features, reference: Features) -> float:
    return frechet(*standardised_descriptions(sample, reference))


def oddness(sample: Features, reference: Features) -> Tensor:
    """For each sequence, its distance from the nearest real ones, to find the worst."""
    gaps = torch.cdist(*standardised_descriptions(sample, reference))
    return gaps.topk(min(_NEIGHBOUR, gaps.shape[1]), largest=False).values.mean(1)
