"""A stand-in for DINOv2, for tests that are about something else."""

import torch.nn.functional as F

from morphogen.evaluation import features


def thumbnails(self, clips):
    return F.adaptive_avg_pool2d(clips.float().mean(2) / 255, 6).flatten(2)


def use_quick_judge(monkeypatch):
    monkeypatch.setattr(features.Dino, "__call__", thumbnails)
    monkeypatch.setattr(features, "DINO", "thumbnails")  # Keeps the two apart in the cache.
