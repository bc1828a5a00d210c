"""Simulated growing discs, and a stand-in for a run that knows exactly how they grow.

A disc's radius gains 1 px an hour until hour 3, and from then on a rate that nothing foretells.
"""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import torch

from morphogen import Run, TimeLapse, load
from morphogen.data.timelapse import Pixels
from morphogen.synthesis.provenance import marks_of
from morphogen.training.device import Runtime

STAGES = {"small": 0, "medium": 10, "large": 15}  # From which radius on.
HOURS = np.arange(10.0)
Y, X = np.indices((64, 64))


def painted(centre, radii):
    outside = np.hypot(Y - centre[0], X - centre[1]) - radii[:, None, None]
    return (0.2 + 0.6 * np.clip(0.5 - outside, 0, 1))[..., None].astype(np.float32)


def growth(times, rate):
    return np.minimum(times, 3) + rate * np.maximum(times - 3, 0)


def stages_at(radii):
    return [list(STAGES)[n - 1] for n in np.searchsorted(list(STAGES.values()), radii, "right")]


def discs(count, seed=0, hours=HOURS):
    rng = np.random.default_rng(seed)
    made = []
    for number in range(count):
        radii = rng.uniform(3, 6.5) + growth(np.array(hours, float), rng.uniform(0.5, 2))
        frames = (painted(rng.uniform(20, 44, 2), radii) * 255).round().astype(np.uint8)
        name = f"disc{seed}-{number}"
        made.append(TimeLapse(name, frames, np.array(hours, float), stages_at(radii)))
    return made


class Oracle(Run):
    """`rates` are the bounds between which it draws the late rate. The defaults are the truth."""

    can_forecast = True
    usual_end = 9.0
    usual_step = 1.0
    span = (0.0, 12.0)

    def __init__(self, rates=(0.5, 2), timed=True, labelled=True, pixels=None):
        self.rates = rates
        self.folder = Path("oracle")
        self.recipe = "fast"
        self.size = 64
        self.pixels = pixels or Pixels(1)
        self.runtime = Runtime(torch.device("cpu"), torch.float32)
        self.copies = None
        self.training = discs(8, seed=99)
        self.manifest = SimpleNamespace(
            timed=timed,
            labelled=labelled,
            stage_names=list(STAGES),
            trained_on=[marks_of(load(self.training))],
            finished=True,
            curves=[],
        )
        self.asked = []

    def sequences(self, count, **_):
        return (TimeLapse("", s.frames / 255, s.times) for s in self.training[:count])

    def origin(self, *_):
        return {"size": self.size, "trained_on": self.manifest.trained_on}

    def futures(self, sequence, times, samples, seed):
        assert sequence.frames.dtype == np.uint8
        assert sequence.frames.shape[1:] == (64, 64, 1)
        assert (np.diff(times) > 0).all()
        assert not np.isin(times, sequence.times).any()
        self.asked.append((sequence, times))
        cover = np.clip((sequence.frames[..., 0] / 255 - 0.2) / 0.6, 0, 1)
        seen = np.sqrt(cover.sum((1, 2)) / np.pi)
        centre = [(cover[-1] * axis).sum() / cover[-1].sum() for axis in (Y, X)]
        now = sequence.times[-1]

        def future(rate):
            def radius(at):
                ahead = np.maximum(growth(at, rate) - growth(now, rate), 0)
                return np.interp(at, sequence.times, seen) + ahead

            fine = np.linspace(*self.span, 1201)
            radii = radius(fine)
            onsets = {name: min(fine[radii >= r], default=np.inf) for name, r in STAGES.items()}
            labelled = self.manifest.labelled
            return SimpleNamespace(
                frames=painted(centre, radius(times)),
                stages=stages_at(radius(times)) if labelled else (),
                onsets=onsets if labelled else {},
            )

        return [future(rate) for rate in np.random.default_rng(seed).uniform(*self.rates, samples)]
