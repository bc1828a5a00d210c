"""The `mevgan` recipe: grow a ProGAN on frames, freeze it, and train a plugin that moves it."""

from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from morphogen.nets import mevgan, progan
from morphogen.synthesis.clips import ClipSource
from morphogen.synthesis.losses import discriminator_loss, generator_loss, squared_slopes
from morphogen.synthesis.recipe import Recipe, Sampler, Setup, Specimen
from morphogen.synthesis.settings import Steering
from morphogen.synthesis.temporal_loss import TemporalLoss
from morphogen.training.checkpoint import CHECKPOINT, load_tensors, under
from morphogen.training.device import Runtime
from morphogen.training.job import Batch, Loss, Moment
from morphogen.training.optimizers import adam

PENALTY_EVERY = 2
_PROGAN_SHARE = 0.75  # Of the budget. The rest is the plugin's.
_IMAGES = 16
_WIDTHS = {"narrow": progan.NARROW_WIDTHS, "wide": progan.PUBLISHED_WIDTHS}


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


class MeVGAN(Recipe):
    sampler_type = MeVGANSampler

    @staticmethod
    def defaults(runtime: Runtime, labelled: bool) -> dict[str, Any]:
        return {"batch": 4, "widths": "narrow" if runtime.device.type == "cpu" else "wide"}

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        channels, runtime, settings = setup.dataset.pixels.channels, setup.runtime, self.settings
        self.clips = ClipSource(setup)
        self.widths = _WIDTHS[settings.widths][: settings.size.bit_length() - 2]
        self.generator = progan.Generator(self.widths, channels)
        self.critic = progan.Discriminator(self.widths, channels)
        self.plugin, self.video_judge = mevgan.Plugin(), mevgan.VideoDiscriminator(settings.frames)
        self.growth = Growth(len(self.widths))
        trained = {
            "generator": (self.generator, 1e-3, (0.0, 0.99)),
            "critic": (self.critic, 1e-3, (0.0, 0.99)),
            "plugin": (self.plugin, 2e-4, (0.5, 0.999)),
            "video_discriminator": (self.video_judge, 2e-4, (0.5, 0.999)),
        }
        self.networks = runtime.place(nn.ModuleDict({n: net for n, (net, *_) in trained.items()}))
        self.optimizers = {
            name: [adam(network.parameters(), runtime, rate, betas)]
            for name, (network, rate, betas) in trained.items()
        }
        self.averaged = {"generator": 0.995, "plugin": 0.99}
        self.networks["growth"] = self.growth
        if setup.progan:
            tensors, _ = load_tensors(setup.progan / CHECKPOINT)
            self.generator.load_state_dict(under("averages.generator", tensors))
            self.critic.load_state_dict(under("networks.critic", tensors))
        if settings.progan:
            self.growth.reached = _PROGAN_SHARE
        if settings.td_weight:
            self.temporal = TemporalLoss(setup, self.clips.reference_rows(), paints=False)
            self.networks["stage_head"] = self.temporal.head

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
        loss = fake_scores.mean() - real_scores.mean() + 0.001 * real_scores.square().mean()
        if penalise:
            mixed = torch.lerp(
                real, fake.detach(), torch.rand_like(real[:, :1, :1, :1])
            ).requires_grad_()
            slopes = (squared_slopes(self.critic(mixed, level, fade), [mixed]) + 1e-12).sqrt()
            loss = loss + PENALTY_EVERY * 10 * (slopes - 1).square().mean()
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
