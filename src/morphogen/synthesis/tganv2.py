"""The `tganv2` recipe, and `tdgan`, which adds the temporal discriminator."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from morphogen.data.timelapse import Array, evenly
from morphogen.errors import require
from morphogen.nets.normalisation import calibrate
from morphogen.nets.tganv2 import LEVELS, NOISE, Discriminators, Generator, real_pyramid
from morphogen.synthesis.clips import ClipRecipe, ClipSource
from morphogen.synthesis.losses import discriminator_loss, generator_loss, squared_slopes
from morphogen.synthesis.recipe import Sampler, Setup, Specimen
from morphogen.synthesis.settings import Steering
from morphogen.synthesis.temporal_loss import TemporalLoss
from morphogen.training.device import Runtime
from morphogen.training.frames import sparse_positions
from morphogen.training.job import Batch, Loss, Moment
from morphogen.training.optimizers import adam

PENALTY_EVERY = 16
_THINNING = 4
_TD_CLIPS, _TD_FRAMES = 5, 8


@dataclass(frozen=True)
class TGANv2Settings:
    rate: float = 1e-4
    betas: tuple[float, float] = (0.0, 0.9)
    penalty_weight: float = 0.5


class TGANv2Sampler(Sampler):
    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__(config)
        self.generator = Generator(config["size"], config["channels"])

    def draw(self, rng: np.random.Generator, frames: int, steering: Steering) -> Specimen:
        times = np.array(self.config["times"])
        require(frames <= len(times), f"This run learnt {len(times)} frames and cannot make more.")
        kept = evenly(len(times), frames)
        return Specimen({"noise": rng.uniform(-1, 1, NOISE), "kept": kept}, times[kept])

    def forward(self, inputs: dict[str, Tensor]) -> Tensor:
        states = self.generator.states(inputs["noise"], len(self.config["times"]))
        states = states.movedim(2, -1)[:, inputs["kept"][0]].flatten(0, 1).movedim(-1, 1)
        at_once = len(states) if states.is_cuda else max(2, 2**16 // self.config["size"] ** 2)
        frames = torch.cat([self.generator.render(part) for part in states.split(at_once)])
        return (frames.float().unflatten(0, inputs["kept"].shape) + 1) / 2


def draw_kept(rng: np.random.Generator, frames: int) -> list[Array]:
    """The frames that go on to each next level: every fourth, from a random offset."""
    kept = []
    for _ in range(LEVELS - 1):
        kept.append(np.arange(rng.integers(min(_THINNING, frames)), frames, _THINNING))
        frames = len(kept[-1])
    return kept


class TGANv2(ClipRecipe):
    sampler_type = TGANv2Sampler

    @staticmethod
    def defaults(runtime: Runtime, labelled: bool) -> dict[str, Any]:
        return {"batch": 20}

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        channels, runtime = setup.dataset.pixels.channels, setup.runtime
        self.own = self.keep_settings(TGANv2Settings())
        self.clips = ClipSource(setup)
        self.generator = runtime.place(Generator(self.settings.size, channels))
        self.discriminators = runtime.place(Discriminators(channels))
        self.networks = nn.ModuleDict(
            {"generator": self.generator, "discriminators": self.discriminators}
        )
        self.optimizers = {
            name: [adam(network.parameters(), runtime, self.own.rate, self.own.betas)]
            for name, network in self.networks.items()
        }
        self.averaged = {"generator": 0.99}

    def draw(self, rng: np.random.Generator, moment: Moment) -> Batch:
        arrays = self.clips.draw(rng, self.clips.rows(rng, self.settings.batch))
        kept = draw_kept(rng, self.settings.frames)
        arrays |= {f"kept{level}": frames for level, frames in enumerate(kept)}
        return Batch(arrays, (moment.step % PENALTY_EVERY == 0, *map(len, kept)))

    def _states(self, generator: Generator, count: int) -> Tensor:
        noise = 2 * torch.rand(count, NOISE, device=self.runtime.device) - 1
        return generator.states(noise, self.settings.frames)

    def _whole_clips(self, generator: Generator, frames: Tensor) -> Tensor:
        """A few clips at the full size, of only those frames."""
        states = self._states(generator, _TD_CLIPS).movedim(2, -1)[:, frames]
        return generator.render(states.flatten(0, 1).movedim(-1, 1)).unflatten(0, states.shape[:2])

    def losses(self, batch: dict[str, Tensor], variant: Hashable) -> Iterator[Loss]:
        assert isinstance(variant, tuple)
        judge, kept = self.discriminators, [batch[f"kept{level}"] for level in range(LEVELS - 1)]
        states = self._states(self.generator, self.settings.batch)
        fake, real = (
            self.generator.pyramid(states, kept),
            real_pyramid(self.clips.real(batch), kept),
        )
        both = [torch.cat([r.to(f.dtype), f.detach()]) for r, f in zip(real, fake, strict=True)]
        loss = discriminator_loss(*judge(both).chunk(2))
        if variant[0]:
            real = [clips.requires_grad_() for clips in real]
            penalty = squared_slopes(judge(real), real).sum()
            loss = loss + PENALTY_EVERY * self.own.penalty_weight * penalty
        yield Loss("discriminators", loss)

        judge.requires_grad_(False)
        adversarial = generator_loss(judge(fake))
        judge.requires_grad_(True)
        yield self._generator_loss(adversarial, batch)

    def _generator_loss(self, adversarial: Tensor, batch: dict[str, Tensor]) -> Loss:
        return Loss("generator", adversarial)

    def rate(self, moment: Moment) -> float:
        return 1 - moment.progress

    def sampler(self, averages: nn.ModuleDict) -> Sampler:
        config = {
            "size": self.settings.size,
            "channels": self.setup.dataset.pixels.channels,
            "times": self.clips.typical_times(),
        }
        sampler = self.runtime.place(TGANv2Sampler(config))
        generator = sampler.generator
        generator.load_state_dict(averages["generator"].state_dict())
        # Across whole clips: the last levels train on one moment at a time, and statistics from
        # that would miss all the variation between moments.
        frames = evenly(self.settings.frames, min(self.settings.frames, _TD_FRAMES))

        def run_batch() -> None:
            with self.runtime.autocast():
                self._whole_clips(generator, self.runtime.tensor(frames))

        calibrate(sampler, run_batch, 12)
        return sampler


class TDGAN(TGANv2):
    @staticmethod
    def defaults(runtime: Runtime, labelled: bool) -> dict[str, Any]:
        return {"batch": 20, "td_weight": 1.0}

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.temporal = TemporalLoss(setup, self.clips.reference_rows(), paints=True)
        self.networks["stage_head"] = self.temporal.head

    def draw(self, rng: np.random.Generator, moment: Moment) -> Batch:
        batch, frames = super().draw(rng, moment), self.settings.frames
        # The published score regresses on the frame number, so it needs every frame.
        count = frames if self.settings.td_form == "product" else min(frames, _TD_FRAMES)
        batch.arrays["classified"] = sparse_positions(rng, np.array([frames]), count)[0]
        return batch

    def _generator_loss(self, adversarial: Tensor, batch: dict[str, Tensor]) -> Loss:
        loss = Loss("generator", adversarial)
        if not self.settings.td_weight:
            return loss
        frames = batch["classified"]
        # A pass of its own: its gradient is capped apart, and so would cross all clips twice.
        clips = self._whole_clips(self.generator, frames)
        return self.temporal.added_to(loss, self.temporal(clips, frames))
