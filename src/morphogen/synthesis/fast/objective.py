"""A step: paint real frames from their sketches, with and without references, and judge them."""

from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.utils.parametrize import cached

from morphogen.nets.fast import IDENTITY, References, Wanted
from morphogen.nets.fast_discriminators import Discriminators
from morphogen.nets.trunk import pooled
from morphogen.staging.temporal_discriminator import TemporalDiscriminator
from morphogen.synthesis.fast.lessons import FRAMES
from morphogen.synthesis.fast.losses import (
    as_saved,
    contrast_gap,
    overshoot,
    pixel_gap,
    texture,
    total,
    unlikeness,
)
from morphogen.synthesis.fast.sampler import FastSampler
from morphogen.synthesis.fast.settings import FastSettings
from morphogen.synthesis.fast.sketches import levels_of
from morphogen.synthesis.losses import discriminator_loss, generator_loss
from morphogen.synthesis.recipe import Setup
from morphogen.training.frames import FrameSource, oriented, shifted
from morphogen.training.job import Loss


@dataclass(frozen=True)
class Objective:
    setup: Setup
    own: FastSettings
    referring: int  # How many of a batch's clips, the last ones, come with references.
    source: FrameSource
    model: FastSampler
    discriminators: Discriminators
    td: TemporalDiscriminator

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
            torch.randn(count, FRAMES, self.model.generator.flicker_size, device=real.device),
            torch.cat([batch["clock"], sketcher.told(sketches, looks)], -1),
            sketches,
        )
        references = References(
            oriented(before, turns[-self.referring :]),
            oriented(sketcher.pictures(sketcher.layout_of(before)), turns[-self.referring :]),
            batch["ahead"],
        )
        return oriented(self.model.generator(wanted, references), turns * is_new)

    def _pair_logits(self, traits: Tensor, before: Tensor, batch: dict[str, Tensor]) -> Tensor:
        """Of each clip's two frames, and of each first frame with the reference `before` it."""
        traits = traits.unflatten(0, (-1, FRAMES))
        clock = batch["clock"]
        earlier = torch.cat([traits[:, 0], before])
        later = torch.cat([traits[:, 1], traits[-self.referring :, 0]])
        bridge = torch.cat([batch["reference_clock"], clock[-self.referring :, 0]], 1)
        return self.discriminators.on_pairs(earlier, later, torch.cat([clock.flatten(1), bridge]))

    def _logits(
        self, features: list[Tensor], before: Tensor, batch: dict[str, Tensor]
    ) -> list[Tensor]:
        judge = self.discriminators
        on_frames = judge.on_frames(features, batch["clock"].flatten(0, 1))
        return [*on_frames, self._pair_logits(judge.traits(features), before, batch)]

    def _seen(self, clips: Tensor, offsets: Tensor) -> tuple[list[Tensor], list[Tensor]]:
        """The backbone's levels, and the discriminators' features."""
        images = shifted(clips, offsets).flatten(0, 1)
        levels = levels_of(self.td.classifier.trunk, images)
        return levels, self.discriminators.features(images, levels)

    def losses(self, batch: dict[str, Tensor]) -> Iterator[Loss]:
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
            before = judge.traits(reference_features)
            on_real = self._logits(real_features, before, batch)
            on_painted = self._logits([level.detach() for level in features], before, batch)
        yield Loss("discriminators", total(map(discriminator_loss, on_real, on_painted)))

        judge.requires_grad_(False)
        with cached():
            on_painted = self._logits(features, judge.traits(reference_features), batch)
        judge.requires_grad_(True)
        weights = self.own.weights
        generator = self.model.generator
        gap = pixel_gap(painted, real)
        # The last features are the fine detail, whose very places cannot be known.
        *ours, _ = features
        *theirs, _ = real_features
        unlike = unlikeness(ours, theirs, gap.flatten(0, 1) / generator.std)
        texture_gap = texture(saved.flatten(0, 1)) - texture(real.flatten(0, 1))
        parts = {
            "adversarial": total(map(generator_loss, on_painted)),
            "likeness": batch["likeness"][0] * unlike,
            "contrast": weights.contrast * contrast_gap(ours, theirs),
            "texture": weights.texture * texture_gap.abs().mean(),
            "forecast": weights.forecast * gap[referring].abs().mean() / generator.detail_std,
            "out_of_range": weights.out_of_range * overshoot(painted),
        }
        if self.setup.settings.td_weight:
            wanted = batch["labels"] if self.setup.stages.labelled else self._stages(real_levels)
            temporal = self.td.loss(self._stages(levels), wanted)
            parts["temporal"] = self.setup.settings.td_weight * temporal
        yield Loss("generator", total(parts.values()), parts)

    def _stages(self, levels: list[Tensor]) -> Tensor:
        return self.td.stages_from(pooled(levels)).view(-1, FRAMES)
