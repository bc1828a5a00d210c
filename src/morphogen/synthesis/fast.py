"""The `fast` recipe: TD-GAN's idea, on networks that learn in minutes."""

from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from morphogen.data.timelapse import Array, evenly
from morphogen.nets.fast import CONTENT, Discriminators, Generator, Latent, fine_detail
from morphogen.nets.normalisation import Standardise, calibrate
from morphogen.nets.trunk import pooled
from morphogen.staging.temporal_discriminator import TemporalDiscriminator
from morphogen.synthesis.anchors import anchor_codes
from morphogen.synthesis.courses import Courses, own_share, stage_progress
from morphogen.synthesis.fast_sampler import FastSampler, clock_features
from morphogen.synthesis.fates import fate_at, fate_gap
from morphogen.synthesis.recipe import Recipe, Sampler, Setup
from morphogen.training.device import Runtime
from morphogen.training.frames import (
    ORIENTATIONS,
    FrameSource,
    draw_offsets,
    oriented,
    shifted,
    sparse_positions,
)
from morphogen.training.job import Batch, Loss, Moment, warm_hold_decay
from morphogen.training.optimizers import Muon, adam

FRAMES = 3
_WIDTHS = {"narrow": (128, 128, 64, 32, 16, 16, 8), "wide": (256, 256, 128, 64, 32, 32, 16)}
_HEAD_WIDTH = 64
_RATE, _BETAS = 1e-3, (0.0, 0.99)
# The rest of an anchored code is noise, which blurs one specimen into the next.
_ANCHOR_SHARE = 0.9
_LIKENESS_WEIGHT = 15.0  # At the start. It fades, as it averages away what the code cannot say.
# By the end, this share of clips starts from fresh noise, as all will when generating.
_FREE_SHARE = 0.5
_FEW_ANCHORS = 100  # More fill the space of codes by themselves, so the share falls beyond this.
_FATE_WEIGHT = 10.0  # The discriminators alone let half of the stalled specimens grow.


class Fast(Recipe):
    sampler_type = FastSampler

    @staticmethod
    def defaults(runtime: Runtime, labelled: bool) -> dict[str, Any]:
        # Without labels, the clock does not say which stage is wanted, so the loss costs variety.
        return {"batch": 16 if runtime.is_cuda else 8, "td_weight": float(labelled)}

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        dataset, runtime, settings = setup.dataset, setup.runtime, setup.settings
        self.source = FrameSource(dataset, runtime)
        self.td = TemporalDiscriminator(setup.stages, runtime, depth=3, soften=False)
        self.td.fit(dataset, settings.symmetry, settings.seed)
        self._set_clock()
        self.orientations = ORIENTATIONS[settings.symmetry]
        self.anchors = anchor_codes(dataset, self.clock)
        channels, clock = dataset.pixels.channels, self.clock.shape[1]
        widths = _WIDTHS[settings.widths][: settings.size.bit_length() - 2]
        self.config |= {"widths": widths, "channels": channels, "clock": clock}
        self.generator = runtime.place(Generator(widths, channels, clock))
        told = clock + self.anchors.shape[1] + 1
        self.discriminators = runtime.place(Discriminators(channels, told, FRAMES, _HEAD_WIDTH))
        self._measure_real_frames()
        self.networks = nn.ModuleDict(
            {"generator": self.generator, "discriminators": self.discriminators}
        )
        self.networks["stage_head"] = self.td.classifier.head
        matrices = [p for p in self.generator.parameters() if Muon.suits(p)]
        others = [p for p in self.generator.parameters() if not Muon.suits(p)]
        self.optimizers = {
            "generator": [Muon(matrices, runtime, _RATE), adam(others, runtime, _RATE, _BETAS)],
            "discriminators": [adam(self.discriminators.parameters(), runtime, _RATE, _BETAS)],
        }
        self.averaged = {"generator": 0.995}

    def _set_clock(self) -> None:
        """Each real frame's time, stage progress, grade and fate, in the form the networks take."""
        dataset, stages = self.setup.dataset, self.setup.stages
        labels = self.td.completed_labels(dataset)
        courses = Courses.of(dataset, labels, stages.names, stages.labelled)
        span = float(courses.starts.min()), float((courses.starts + courses.durations).max())
        self.config: dict[str, Any] = {"courses": courses.to_json(), "span": span}
        clocks = []
        for index, (sequence, own) in enumerate(zip(dataset, labels, strict=True)):
            times, share = sequence.times, own_share(sequence.times)
            progress = stage_progress(own, len(stages.names)) if stages.labelled else share
            grades, fate = courses.grades[index], fate_at(courses.fates[index], share)
            clocks.append(clock_features(times, progress, grades, fate, span, courses.grade_names))
        self.clock, self.labels = np.concatenate(clocks), np.concatenate(labels)
        self.firsts = np.cumsum(dataset.lengths) - dataset.lengths

    @torch.no_grad()
    def _measure_real_frames(self) -> None:
        dataset = self.setup.dataset
        rows = dataset.rows[evenly(len(dataset.rows), max(32, 2**20 // dataset.size**2))]
        images = self.runtime.images(dataset.take(rows)).contiguous()
        self.generator.mean.copy_(images.mean((0, 2, 3))[:, None, None])
        self.generator.std.copy_(images.std((0, 2, 3))[:, None, None].clamp(min=0.01))
        for norm, level in zip(self.discriminators.standardise, self._levels(images), strict=True):
            assert isinstance(norm, Standardise)
            norm.fit(level)

    def _levels(self, images: Tensor) -> list[Tensor]:
        return [*self.td.classifier.levels(images), fine_detail(images).to(self.runtime.dtype)]

    def draw(self, rng: np.random.Generator, moment: Moment) -> Batch:
        dataset, count = self.setup.dataset, self.settings.batch
        chosen = rng.integers(len(dataset), size=count)
        positions = sparse_positions(rng, dataset.lengths[chosen], FRAMES)
        turns = rng.integers(self.orientations, size=count)
        content = rng.standard_normal((count, CONTENT))
        free = _FREE_SHARE * min(1, _FEW_ANCHORS / len(dataset)) * moment.progress
        anchored = rng.random((count, 1)) >= free
        share, code = _ANCHOR_SHARE * anchored, content[:, : self.anchors.shape[1]]
        code[:] = share * self.anchors[chosen] + (1 - share**2) ** 0.5 * code
        frames = self.firsts[chosen, None] + positions
        arrays = {
            "real": self.source.request(dataset.starts[chosen, None] + positions),
            "turns": turns,
            "offsets": draw_offsets(rng, count, dataset.size),
            "content": content,
            "specimen": np.hstack([anchored * code, anchored]),
            "clock": self.clock[frames],
            "labels": self.labels[frames].astype(np.float32),
            "likeness": _LIKENESS_WEIGHT * (1 - moment.progress) * anchored.repeat(FRAMES),
        }
        return Batch(arrays)

    def _generate(self, generator: nn.Module, content: Tensor, clock: Tensor) -> Tensor:
        def noise(*shape: int) -> Tensor:
            return torch.randn(len(content), *shape, device=content.device)

        latent = Latent(content, *(noise(*shape) for shape in Latent.shapes()[1:]))
        grain = noise(FRAMES, self.generator.frame_noise_size())
        return generator(latent, clock, grain).unflatten(0, (-1, FRAMES))

    def losses(self, batch: dict[str, Tensor], variant: Hashable) -> Iterator[Loss]:
        judge, content, clock = self.discriminators, batch["content"], batch["clock"]
        real = self.source.images(batch["real"]).contiguous()
        fake = self._generate(self.generator, content, clock)
        if self.orientations > 1:  # Both, so the generator need not learn every orientation.
            real, fake = oriented(real, batch["turns"]), oriented(fake, batch["turns"])
        # Told which specimen is meant, the discriminators object when all come out alike.
        told = torch.cat([clock, batch["specimen"][:, None].expand(-1, FRAMES, -1)], -1)
        real_levels, fake_levels = (
            self._levels(shifted(clips, batch["offsets"]).flatten(0, 1))
            for clips in (real, _as_saved(fake))
        )
        real_features, fake_features = (
            judge.standardised(real_levels),
            judge.standardised(fake_levels),
        )
        both = [
            torch.cat([r, f.detach()]) for r, f in zip(real_features, fake_features, strict=True)
        ]
        halves = [logits.chunk(2) for logits in judge(both, torch.cat([told, told]))]
        yield Loss("discriminators", _total(F.softplus(-r) + F.softplus(f) for r, f in halves))

        judge.requires_grad_(False)
        parts = {"adversarial": _total(F.softplus(-x) for x in judge(fake_features, told))}
        judge.requires_grad_(True)
        loss = parts["adversarial"] + 10 * (fake - fake.clamp(0, 1)).square().mean()
        gaps = [f - r for f, r in zip(fake_features[:-1], real_features[:-1], strict=True)]
        unlikeness = _unlikeness(gaps, (fake - real).flatten(0, 1) / self.generator.std)
        parts["likeness"] = (batch["likeness"] * unlikeness).mean()
        loss = loss + parts["likeness"]
        if not self.setup.stages.labelled:
            parts["fate"] = fate_gap(fake, real) / self.generator.std.mean()
            loss = loss + _FATE_WEIGHT * parts["fate"]
        if self.settings.td_weight:
            seen, wanted = (
                self.td.stages_from(pooled(levels[:-1])).view(-1, FRAMES)
                for levels in (fake_levels, real_levels)
            )
            parts["temporal"] = self.td.loss(
                seen, batch["labels"] if self.setup.stages.labelled else wanted
            )
            loss = loss + self.settings.td_weight * parts["temporal"]
        yield Loss("generator", loss, parts)

    def rate(self, moment: Moment) -> float:
        return warm_hold_decay(moment)

    def sampler(self, averages: nn.ModuleDict) -> Sampler:
        sampler = self.runtime.place(FastSampler(self.config))
        sampler.generator.load_state_dict(averages["generator"].state_dict())
        rng = np.random.default_rng(0)

        def run_batch() -> None:
            arrays: dict[str, Array] = self.draw(rng, Moment(0, 0)).arrays
            content = rng.standard_normal(arrays["content"].shape)
            with self.runtime.autocast():
                self._generate(
                    sampler.generator, *map(self.runtime.tensor, (content, arrays["clock"]))
                )

        calibrate(sampler, run_batch, 30)
        return sampler


def _as_saved(images: Tensor) -> Tensor:
    """Clipped and rounded to 8 bits like real frames, with the gradient passed straight through."""
    return images + ((images.clamp(0, 1) * 255).round() / 255 - images).detach()


def _unlikeness(feature_gaps: list[Tensor], pixel_gap: Tensor) -> Tensor:
    """For each frame, over regions: place by place, smoothing away texture would score best."""
    in_features = [F.adaptive_avg_pool2d(gap, 4).square().mean((1, 2, 3)) for gap in feature_gaps]
    in_pixels = F.adaptive_avg_pool2d(pixel_gap, 16).abs().mean((1, 2, 3))
    return torch.stack(in_features).float().mean(0) + in_pixels


def _total(terms: Iterator[Tensor]) -> Tensor:
    return torch.stack([term.mean().float() for term in terms]).sum()
