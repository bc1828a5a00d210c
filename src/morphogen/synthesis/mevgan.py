"""The `mevgan` recipe: grow a ProGAN on frames, freeze it, and train a plugin that moves it."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from morphogen.errors import require
from morphogen.nets import mevgan, progan
from morphogen.synthesis.clips import ClipRecipe, ClipSource
from morphogen.synthesis.losses import discriminator_loss, generator_loss, squared_slopes
from morphogen.synthesis.manifest import RunManifest
from morphogen.synthesis.recipe import Sampler, Setup, Specimen
from morphogen.synthesis.settings import Steering
from morphogen.synthesis.temporal_loss import TemporalLoss
from morphogen.training.checkpoint import CHECKPOINT, load_tensors, load_weights, under
from morphogen.training.device import Runtime
from morphogen.training.job import Batch, Loss, Moment
from morphogen.training.optimizers import adam

PENALTY_EVERY = 2
_PROGAN_SHARE = 0.75  # Of the budget. The rest is the plugin's.
_PLUGIN_SETTLED = 0.8  # Of the budget. Before it, the top level or the plugin is untrained.
_IMAGES = 16
_WIDTHS = {"narrow": progan.NARROW_WIDTHS, "wide": progan.PUBLISHED_WIDTHS}


@dataclass(frozen=True)
class MeVGANSettings:
    progan_rate: float = 1e-3
    plugin_rate: float = 2e-4
    penalty_weight: float = 10.0
    drift_weight: float = 0.001  # Keeps the critic's scores near zero.


class MeVGANSampler(Sampler):
    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__(config)
        self.generator = progan.Generator(config["widths"], config["channels"])
        self.plugin = mevgan.Plugin()

    def draw(self, rng: np.random.Generator, frames: int, steering: Steering) -> Specimen:
        times = self.config["times"]
        inputs = {
            "noise": rng.standard_normal(mevgan.NOISE),
            "index": np.linspace(0, len(times) - 1, frames),
        }
        return Specimen(inputs, np.linspace(times[0], times[-1], frames).round(6))

    def forward(self, inputs: dict[str, Tensor]) -> Tensor:
        codes = self.plugin(inputs["noise"], inputs["index"][0])
        frames = torch.cat(
            [self.generator(part, self.config["level"]) for part in codes.flatten(0, 1).split(64)]
        )
        frames = F.interpolate(
            frames, 2 ** (len(self.config["widths"]) + 1)
        )  # While it still grows.
        return (frames.unflatten(0, codes.shape[:2]) + 1) / 2


class Growth(nn.Module):
    """How far through its schedule the run is. It never goes back, even if the budget grows."""

    def __init__(self, levels: int) -> None:
        super().__init__()
        self.reached = 0.0
        # Larger levels are slower and have more to learn, so they get more of the time.
        shares = 1.7 ** np.arange(levels)
        self.ends = _PROGAN_SHARE * np.cumsum(shares) / shares.sum()

    def level_and_fade(self) -> tuple[int, float]:
        level = min(int(np.searchsorted(self.ends, self.reached, "right")), len(self.ends) - 1)
        if level == 0:
            return 0, 1.0
        start, end = self.ends[level - 1 : level + 1]
        return level, min(1.0, float((self.reached - start) / (0.4 * (end - start))))

    def get_extra_state(self) -> Tensor:
        return torch.tensor(self.reached, dtype=torch.float64)

    def set_extra_state(self, state: Tensor) -> None:
        self.reached = float(state)


class MeVGAN(ClipRecipe):
    sampler_type = MeVGANSampler

    @staticmethod
    def defaults(runtime: Runtime, labelled: bool) -> dict[str, Any]:
        return {"batch": 4, "widths": "narrow" if runtime.device.type == "cpu" else "wide"}

    @classmethod
    def inherited(cls, folder: Path, parent: RunManifest) -> dict[str, Any]:
        theirs = parent.settings
        require(theirs.recipe == "mevgan", f"{folder} is no mevgan run, so it has no ProGAN.")
        require(parent.finished, f"{folder} is not finished.")
        return {"size": theirs.size, "widths": theirs.widths}

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.own = self.keep_settings(MeVGANSettings())
        channels, runtime, settings = setup.dataset.pixels.channels, setup.runtime, self.settings
        self.clips = ClipSource(setup)
        self.widths = _WIDTHS[settings.widths][: settings.size.bit_length() - 2]
        self.generator = progan.Generator(self.widths, channels)
        self.critic = progan.Discriminator(self.widths, channels)
        self.plugin, self.video_judge = mevgan.Plugin(), mevgan.VideoDiscriminator(settings.frames)
        self.growth = Growth(len(self.widths))
        trained = {
            "generator": (self.generator, self.own.progan_rate, (0.0, 0.99)),
            "critic": (self.critic, self.own.progan_rate, (0.0, 0.99)),
            "plugin": (self.plugin, self.own.plugin_rate, (0.5, 0.999)),
            "video_discriminator": (self.video_judge, self.own.plugin_rate, (0.5, 0.999)),
        }
        self.networks = runtime.place(nn.ModuleDict({n: net for n, (net, *_) in trained.items()}))
        self.optimizers = {
            name: [adam(network.parameters(), runtime, rate, betas)]
            for name, (network, rate, betas) in trained.items()
        }
        self.averaged = {"generator": 0.995, "plugin": 0.99}
        self.networks["growth"] = self.growth
        if setup.parent:
            self._take_progan(setup.parent)
        if settings.progan:
            self.growth.reached = _PROGAN_SHARE
        if settings.td_weight:
            self.temporal = TemporalLoss(setup, self.clips.reference_rows(), paints=False)
            self.networks["stage_head"] = self.temporal.head

    def _take_progan(self, folder: Path) -> None:
        channels = RunManifest.read(folder).pixels.channels
        require(
            channels == self.setup.dataset.pixels.channels,
            f"The ProGAN in {folder} makes {channels} channels.",
        )
        path = folder / CHECKPOINT
        require(path.is_file(), f"{path} is missing, and only it holds the whole ProGAN.")
        tensors, _ = load_tensors(path)
        load_weights(self.generator, under("averages.generator", tensors), path)
        load_weights(self.critic, under("networks.critic", tensors), path)

    def may_be_best(self, moment: Moment) -> bool:
        if self.settings.progan:
            return super().may_be_best(moment)
        return self.growth.reached >= _PLUGIN_SETTLED

    def draw(self, rng: np.random.Generator, moment: Moment) -> Batch:
        self.growth.reached = max(self.growth.reached, moment.progress)
        if self.growth.reached >= _PROGAN_SHARE:
            return Batch(self.clips.draw(rng, self.clips.rows(rng, self.settings.batch)), "plugin")
        level, fade = self.growth.level_and_fade()
        arrays = self.clips.draw(rng, rng.choice(self.setup.dataset.rows, _IMAGES))
        if fade < 1:
            arrays["fade"] = np.array([fade])
        return Batch(arrays, (level, fade < 1, moment.step % PENALTY_EVERY == 0))

    def losses(self, batch: dict[str, Tensor], variant: Hashable) -> Iterator[Loss]:
        if isinstance(variant, tuple):
            return self._progan_losses(batch, variant[0], variant[2])
        return self._plugin_losses(batch)

    def _progan_losses(
        self, batch: dict[str, Tensor], level: int, penalise: bool
    ) -> Iterator[Loss]:
        fade, real = batch.get("fade"), F.adaptive_avg_pool2d(self.clips.real(batch), 4 << level)
        if fade is not None:
            real = torch.lerp(F.interpolate(F.avg_pool2d(real, 2), scale_factor=2.0), real, fade)
        fake = self.generator(
            torch.randn(len(real), progan.LATENT, device=real.device), level, fade
        )
        real_scores, fake_scores = self.critic(
            torch.cat([real, fake.detach()]), level, fade, 2
        ).chunk(2)
        drift = real_scores.square().mean()
        loss = fake_scores.mean() - real_scores.mean() + self.own.drift_weight * drift
        if penalise:
            mixed = torch.lerp(
                real, fake.detach(), torch.rand_like(real[:, :1, :1, :1])
            ).requires_grad_()
            slopes = (squared_slopes(self.critic(mixed, level, fade), [mixed]) + 1e-12).sqrt()
            loss = loss + PENALTY_EVERY * self.own.penalty_weight * (slopes - 1).square().mean()
        yield Loss("critic", loss)

        self.critic.requires_grad_(False)
        loss = -self.critic(fake, level, fade).mean()
        self.critic.requires_grad_(True)
        yield Loss("generator", loss)

    def _plugin_losses(self, batch: dict[str, Tensor]) -> Iterator[Loss]:
        real, level = self.clips.real(batch), len(self.widths) - 1
        noise = torch.randn(len(real), mevgan.NOISE, device=real.device)
        codes = self.plugin(noise, torch.arange(real.shape[1], device=real.device).float())
        self.critic.requires_grad_(False)
        fake = self.averages["generator"](codes.flatten(0, 1), level).view(real.shape)
        real_features, fake_features = (
            self.critic.features(clips.flatten(0, 1), level, groups=len(real)).unflatten(
                0, real.shape[:2]
            )
            for clips in (real, fake)
        )
        logits = self.video_judge(torch.cat([real_features, fake_features.detach()]))
        yield Loss("video_discriminator", discriminator_loss(*logits.chunk(2)))

        loss = Loss("plugin", generator_loss(self.video_judge(fake_features)))
        yield self.temporal.added_to(loss, self.temporal(fake)) if self.settings.td_weight else loss

    def rate(self, moment: Moment) -> float:
        return 1.0

    def sampler(self, averages: nn.ModuleDict) -> Sampler:
        config = {
            "widths": self.widths,
            "channels": self.setup.dataset.pixels.channels,
            "times": self.clips.typical_times(),
            "level": self.growth.level_and_fade()[0],
        }
        sampler = self.runtime.place(MeVGANSampler(config))
        sampler.load_state_dict(averages.state_dict())
        return sampler.eval()
