"""What is set up for training, and which real frames each step gets."""

from collections.abc import Hashable, Iterator
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from morphogen.data.timelapse import Array, evenly
from morphogen.nets.fast_discriminators import Discriminators
from morphogen.nets.filters import enlarged
from morphogen.staging.probe import features_of
from morphogen.staging.temporal_discriminator import TemporalDiscriminator
from morphogen.synthesis.fast.courses import Courses
from morphogen.synthesis.fast.lessons import draw_lessons
from morphogen.synthesis.fast.objective import Objective
from morphogen.synthesis.fast.progress import own_share, stage_progress
from morphogen.synthesis.fast.sampler import FastSampler
from morphogen.synthesis.fast.settings import WIDTHS, FastSettings
from morphogen.synthesis.fast.sketches import TRUNK_DEPTH, described, levels_of
from morphogen.synthesis.fast.tracks import Tracks, knot_frames
from morphogen.synthesis.fast.version1 import Version1Sampler
from morphogen.synthesis.manifest import RunManifest
from morphogen.synthesis.recipe import Recipe, Sampler, Setup
from morphogen.training.device import Runtime
from morphogen.training.frames import ORIENTATIONS, FrameSource, draw_offsets
from morphogen.training.job import Batch, Loss, Moment, warm_hold_decay
from morphogen.training.optimizers import Muon, adam

_BETAS = (0.0, 0.99)
_MEASURED_PIXELS = 2**20
_QUIETEST_CHANNEL = 0.2  # Of the liveliest. An almost empty one must not be blown up.
_SMALLEST_STD = 1 / 255  # For blank data.


class Fast(Recipe):
    sampler_type = FastSampler
    oldest_trainable_format = 2

    @staticmethod
    def defaults(runtime: Runtime, labelled: bool) -> dict[str, Any]:
        # Without labels, the clock does not say which stage is wanted, so the loss costs variety.
        return {"batch": 22 if runtime.is_cuda else 11, "td_weight": float(labelled)}

    @classmethod
    def sampler_for(cls, manifest: RunManifest, config: dict[str, Any]) -> Sampler:
        return Version1Sampler(config) if manifest.started_in_format == 1 else FastSampler(config)

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.own = self.keep_settings(FastSettings())
        dataset = setup.dataset
        settings = setup.settings
        self.source = FrameSource(dataset, self.runtime)
        self.orientations = ORIENTATIONS[settings.symmetry]
        self.referring = max(1, round(self.own.referring_share * settings.batch))
        self.td = TemporalDiscriminator(setup.stages, self.runtime, TRUNK_DEPTH, soften=False)
        if setup.stages.labelled or settings.td_weight:
            self.td.fit(dataset, settings.symmetry, settings.seed)
        labels = self.td.completed_labels(dataset)
        self.trunk = self.td.classifier.trunk
        self.model = self.runtime.place(self._untrained(labels))
        self._describe_frames(labels)
        self.generator = self.model.generator
        self.discriminators = Discriminators(
            dataset.pixels.channels, self.model.clock.width, self.own.detail_noise
        )
        self.runtime.place(self.discriminators)
        self._measure_real_frames()
        self.objective = Objective(
            setup, self.own, self.referring, self.source, self.model, self.discriminators, self.td
        )
        self.networks = nn.ModuleDict(
            {
                "generator": self.generator,
                "discriminators": self.discriminators,
                "stage_head": self.td.classifier.head,
            }
        )
        matrices = [p for p in self.generator.parameters() if Muon.suits(p)]
        others = [p for p in self.generator.parameters() if not Muon.suits(p)]
        self.optimizers = {
            "generator": [
                Muon(matrices, self.runtime, self.own.rate),
                adam(others, self.runtime, self.own.rate, _BETAS),
            ],
            "discriminators": [
                adam(self.discriminators.parameters(), self.runtime, self.own.rate, _BETAS)
            ],
        }
        self.averaged = {"generator": self.own.average_decay}

    def _untrained(self, labels: list[Array]) -> FastSampler:
        dataset = self.setup.dataset
        stages = self.setup.stages
        blocks = self.settings.size.bit_length() - 3
        config = {
            "courses": Courses.of(dataset, labels, stages.names, stages.labelled).to_json(),
            "widths": WIDTHS[self.settings.widths][: blocks + 1],
            "channels": dataset.pixels.channels,
            "knots": knot_frames(dataset.lengths).shape[1],
            "layout_length": self.own.layout_length,
            "look_length": self.own.look_length,
            "sketch_noise": self.own.sketch_noise,
            "blend": self.own.blend,
        }
        return FastSampler(config)

    def _describe_frames(self, labels: list[Array]) -> None:
        """Tables with a row for each real frame, sequence after sequence."""
        dataset = self.setup.dataset
        stages = self.setup.stages
        progress = [
            stage_progress(own, len(stages.names)) if stages.labelled else own_share(sequence.times)
            for sequence, own in zip(dataset, labels, strict=True)
        ]
        clock = self.model.clock
        sequences = zip(dataset, progress, self.model.courses.grades.rows, strict=True)
        self.readings = np.concatenate(
            [clock.reading(sequence.times, own, grades) for sequence, own, grades in sequences]
        )
        times = np.concatenate([sequence.times for sequence in dataset]).astype(float)
        self.elapsed = clock.elapsed(times)
        self.labels = np.concatenate(labels).astype(np.float32)
        self.firsts = np.cumsum(dataset.lengths) - dataset.lengths
        knots = knot_frames(dataset.lengths)
        rising = np.maximum.accumulate(np.concatenate(progress)[knots], 1)
        self.model.keep_tracks(Tracks(times[knots], rising, self._fitted_sketches(knots)))

    def _fitted_sketches(self, frames: Array) -> Array:
        dataset = self.setup.dataset
        distinct, places = np.unique(frames, return_inverse=True)
        describe = partial(described, self.trunk)
        descriptions = features_of(describe, dataset, dataset.rows[distinct], self.runtime)
        self.model.sketcher.fit(descriptions)
        return self.model.sketcher(descriptions).cpu().numpy()[places]

    @torch.no_grad()
    def _measure_real_frames(self) -> None:
        dataset = self.setup.dataset
        frames = evenly(len(dataset.rows), max(32, _MEASURED_PIXELS // dataset.size**2))
        images = self.runtime.images(dataset.take(dataset.rows[frames])).contiguous()
        sketches = self.model.sketcher.pictures(self.model.sketcher.layout_of(images))
        details = images - enlarged(sketches, dataset.size)
        self.generator.mean.copy_(images.mean((0, 2, 3))[:, None, None])
        std = images.std((0, 2, 3))[:, None, None]
        self.generator.std.copy_(std.clamp(min=_QUIETEST_CHANNEL * std.max() + _SMALLEST_STD))
        self.generator.detail_std.copy_(details.std().clamp(min=_SMALLEST_STD))
        self.discriminators.fit(images, levels_of(self.trunk, images))

    def draw(self, rng: np.random.Generator, moment: Moment) -> Batch:
        dataset = self.setup.dataset
        count = self.settings.batch
        chosen = rng.integers(len(dataset), size=count)
        referring = chosen[-self.referring :, None]
        lessons = draw_lessons(rng, dataset.lengths[chosen], self.referring, self.own.gap_share)
        frames = self.firsts[chosen, None] + lessons.wanted
        references = self.firsts[referring] + lessons.references
        turns = rng.integers(self.orientations, size=count)
        ahead = self.elapsed[frames[-self.referring :, :, None]] - self.elapsed[references[:, None]]
        weights = self.own.weights
        ends = [weights.likeness_at_start, weights.likeness_at_end]
        arrays = {
            "real": self.source.request(dataset.rows[frames]),
            "references": self.source.request(dataset.rows[references]),
            "clock": self.readings[frames],
            "reference_clock": self.readings[references[:, 0]],
            "ahead": ahead,
            "labels": self.labels[frames],
            "turns": turns,
            "offsets": draw_offsets(rng, count, dataset.size),
            "likeness": np.interp([moment.progress], [0, 1], ends),
        }
        return Batch(arrays)

    def losses(self, batch: dict[str, Tensor], variant: Hashable) -> Iterator[Loss]:
        return self.objective.losses(batch)

    def rate(self, moment: Moment) -> float:
        return warm_hold_decay(moment)

    def sampler(self, averages: nn.ModuleDict) -> Sampler:
        sampler = self.runtime.place(FastSampler(self.model.config))
        sampler.load_state_dict(self.model.state_dict())
        sampler.generator.load_state_dict(averages["generator"].state_dict())
        return sampler.eval()
