"""Training: paint real frames from their sketches, with and without references."""

from collections.abc import Hashable, Iterator
from functools import partial
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.parametrize import cached

from morphogen.data.timelapse import Array, evenly
from morphogen.nets.fast import IDENTITY, References, Wanted
from morphogen.nets.fast_discriminators import Discriminators
from morphogen.nets.filters import enlarged
from morphogen.nets.trunk import pooled
from morphogen.staging.probe import features_of
from morphogen.staging.temporal_discriminator import TemporalDiscriminator
from morphogen.synthesis.fast.courses import Courses
from morphogen.synthesis.fast.lessons import FRAMES, draw_lessons
from morphogen.synthesis.fast.losses import (
    as_saved,
    contrast_gap,
    overshoot,
    pixel_gap,
    texture,
    total,
    unlikeness,
)
from morphogen.synthesis.fast.progress import own_share, stage_progress
from morphogen.synthesis.fast.sampler import FastSampler
from morphogen.synthesis.fast.settings import WIDTHS, FastSettings
from morphogen.synthesis.fast.sketches import TRUNK_DEPTH, described, levels_of
from morphogen.synthesis.fast.tracks import Tracks, knot_frames
from morphogen.synthesis.fast.version1 import Version1Sampler
from morphogen.synthesis.manifest import RunManifest
from morphogen.synthesis.recipe import Recipe, Sampler, Setup
from morphogen.training.device import Runtime
from morphogen.training.frames import ORIENTATIONS, FrameSource, draw_offsets, oriented, shifted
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
        weights = self.own.weights
        ends = [weights.likeness_at_start, weights.likeness_at_end]
        arrays = {
            "real": self.source.request(dataset.rows[frames]),
            "references": self.source.request(dataset.rows[references]),
            "clock": self.readings[frames],
            "reference_clock": self.readings[references[:, 0]],
            "ahead": self.elapsed[frames[-self.referring :, :, None]]
            - self.elapsed[references[:, None]],
            "labels": self.labels[frames],
            "turns": turns,
            "offsets": draw_offsets(rng, count, dataset.size),
            "likeness": np.interp([moment.progress], [0, 1], ends),
        }
        return Batch(arrays)

    def _painted(
        self, batch: dict[str, Tensor], real: Tensor, real_levels: list[Tensor], before: Tensor
    ) -> Tensor:
        """The `real` clips from their sketches, some with the references `before` them.

        The real frames come as recorded, and the painted ones leave turned. A new specimen is
        turned after it is painted, so that only recorded orientations are learnt. References are
        turned before, since a real specimen may lie in any.
        """
        sketcher = self.model.sketcher
        count = len(real)
        turns = batch["turns"]
        is_new = torch.arange(count, device=real.device) < count - self.referring
        noise = torch.randn(count, 1, self.own.layout_length, device=real.device)
        noise *= is_new[:, None, None] * self.own.sketch_noise * sketcher.layout.deviations[-1]
        sketches = oriented(sketcher.pictures(sketcher.layout_of(real) + noise), turns * ~is_new)
        looks = sketcher.look(pooled(real_levels)).unflatten(0, (count, FRAMES))
        wanted = Wanted(
            torch.randn(count, IDENTITY, device=real.device),
            torch.randn(count, FRAMES, self.generator.flicker_size, device=real.device),
            torch.cat([batch["clock"], sketcher.told(sketches, looks)], -1),
            sketches,
        )
        references = References(
            oriented(before, turns[-self.referring :]),
            oriented(sketcher.pictures(sketcher.layout_of(before)), turns[-self.referring :]),
            batch["ahead"],
        )
        return oriented(self.generator(wanted, references), turns * is_new)

    def _pair_logits(self, looks: Tensor, before: Tensor, batch: dict[str, Tensor]) -> Tensor:
        """Of each clip's two frames, and of each first frame with the reference `before` it."""
        looks = looks.unflatten(0, (-1, FRAMES))
        clock = batch["clock"]
        earlier = torch.cat([looks[:, 0], before])
        later = torch.cat([looks[:, 1], looks[-self.referring :, 0]])
        bridge = torch.cat([batch["reference_clock"], clock[-self.referring :, 0]], 1)
        return self.discriminators.on_pairs(earlier, later, torch.cat([clock.flatten(1), bridge]))

    def _logits(
        self, features: list[Tensor], before: Tensor, batch: dict[str, Tensor]
    ) -> list[Tensor]:
        judge = self.discriminators
        on_frames = judge.on_frames(features, batch["clock"].flatten(0, 1))
        return [*on_frames, self._pair_logits(judge.looks(features), before, batch)]

    def _seen(self, clips: Tensor, offsets: Tensor) -> tuple[list[Tensor], list[Tensor]]:
        """The backbone's levels, and the discriminators' features."""
        images = shifted(clips, offsets).flatten(0, 1)
        levels = levels_of(self.trunk, images)
        return levels, self.discriminators.features(images, levels)

    def losses(self, batch: dict[str, Tensor], variant: Hashable) -> Iterator[Loss]:
        judge = self.discriminators
        referring = slice(-self.referring, None)
        recorded = self.source.images(batch["real"]).contiguous()
        references = self.source.images(batch["references"]).contiguous()
        real = oriented(recorded, batch["turns"])
        real_levels, real_features = self._seen(real, batch["offsets"])
        nearest = oriented(references[:, :1], batch["turns"][referring])
        _, reference_features = self._seen(nearest, batch["offsets"][referring])
        painted = self._painted(batch, recorded, real_levels, references)
        saved = as_saved(painted)
        levels, features = self._seen(saved, batch["offsets"])

        with cached():  # One power iteration of each spectral norm serves both calls.
            before = judge.looks(reference_features)
            on_real = self._logits(real_features, before, batch)
            on_painted = self._logits([level.detach() for level in features], before, batch)
        mistakes = (
            F.softplus(-r) + F.softplus(p) for r, p in zip(on_real, on_painted, strict=True)
        )
        yield Loss("discriminators", total(mistakes))

        judge.requires_grad_(False)
        with cached():
            on_painted = self._logits(features, judge.looks(reference_features), batch)
        judge.requires_grad_(True)
        weights = self.own.weights
        gap = pixel_gap(painted, real)
        # The last features are the fine detail, whose very places cannot be known.
        unlike = unlikeness(
            features[:-1], real_features[:-1], gap.flatten(0, 1) / self.generator.std
        )
        texture_gap = texture(saved.flatten(0, 1)) - texture(real.flatten(0, 1))
        parts = {
            "adversarial": total(F.softplus(-logits) for logits in on_painted),
            "likeness": batch["likeness"][0] * unlike,
            "contrast": weights.contrast * contrast_gap(features[:-1], real_features[:-1]),
            "texture": weights.texture * texture_gap.abs().mean(),
            "forecast": weights.forecast * gap[referring].abs().mean() / self.generator.detail_std,
            "out_of_range": weights.out_of_range * overshoot(painted),
        }
        if self.settings.td_weight:
            wanted = batch["labels"] if self.setup.stages.labelled else self._stages(real_levels)
            parts["temporal"] = self.settings.td_weight * self.td.loss(self._stages(levels), wanted)
        yield Loss("generator", total(parts.values()), parts)

    def _stages(self, levels: list[Tensor]) -> Tensor:
        return self.td.stages_from(pooled(levels)).view(-1, FRAMES)

    def rate(self, moment: Moment) -> float:
        return warm_hold_decay(moment)

    def sampler(self, averages: nn.ModuleDict) -> Sampler:
        sampler = self.runtime.place(FastSampler(self.model.config))
        sampler.load_state_dict(self.model.state_dict())
        sampler.generator.load_state_dict(averages["generator"].state_dict())
        return sampler.eval()
