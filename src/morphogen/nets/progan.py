"""ProGAN (Karras et al. 2018). Level 0 is 4 px; `fade` blends the newest level in."""

from collections.abc import Sequence
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from morphogen.nets.rewrites import add_upsampled, upsampled_conv

LATENT = 512
FEATURES = 512
PUBLISHED_WIDTHS = (512, 512, 512, 512, 256, 128, 64, 32, 16)
NARROW_WIDTHS = (128, 128, 64, 32, 16, 16, 8, 8, 8)


class Equalised(nn.Module):
    """A layer whose He scale is applied as it runs, so all weights learn at one pace."""

    def __init__(self, inputs: int, outputs: int, kernel: int = 0, gain: float = 2**0.5) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(outputs, inputs, *[kernel] * (2 if kernel else 0)))
        self.bias = nn.Parameter(torch.zeros(outputs))
        self.scale = gain / self.weight[0].numel() ** 0.5

    def forward(self, x: Tensor, upsample: bool = False) -> Tensor:
        weight = self.weight * self.scale
        if upsample:
            return upsampled_conv(x, weight, self.bias)
        if weight.ndim == 2:
            return F.linear(x, weight, self.bias)
        return F.conv2d(x, weight, self.bias, padding=weight.shape[-1] // 2)


def pixel_norm(x: Tensor) -> Tensor:
    return x * (x.square().mean(1, keepdim=True) + 1e-8).rsqrt()


def _activated(x: Tensor) -> Tensor:
    return F.leaky_relu(x, 0.2)


class Generator(nn.Module):
    def __init__(self, widths: Sequence[int], channels: int) -> None:
        super().__init__()
        self.seed = Equalised(LATENT, 16 * widths[0], gain=2**0.5 / 4)
        self.ups = nn.ModuleList(Equalised(*pair, 3) for pair in pairwise(widths))
        self.convs = nn.ModuleList(Equalised(width, width, 3) for width in widths)
        self.to_image = nn.ModuleList(Equalised(width, channels, 1, gain=1) for width in widths)

    def forward(self, latent: Tensor, level: int, fade: Tensor | None = None) -> Tensor:
        x = self.seed(pixel_norm(latent)).view(len(latent), 4, 4, -1).permute(0, 3, 1, 2)
        before = x
        for index in range(level + 1):
            before, x = x, self.ups[index - 1](x, upsample=True) if index else x
            x = pixel_norm(_activated(self.convs[index](pixel_norm(_activated(x)))))
        image = self.to_image[level](x).float()
        if fade is None:
            return image
        return add_upsampled(fade * image, (1 - fade) * self.to_image[level - 1](before).float())


class Discriminator(nn.Module):
    def __init__(self, widths: Sequence[int], channels: int) -> None:
        super().__init__()
        self.from_image = nn.ModuleList(Equalised(channels, width, 1) for width in widths)
        self.convs = nn.ModuleList(Equalised(width, width, 3) for width in widths[1:])
        self.downs = nn.ModuleList(Equalised(b, a, 3) for a, b in pairwise(widths))
        self.last = Equalised(widths[0] + 1, widths[0], 3)
        self.hidden, self.out = Equalised(16 * widths[0], FEATURES), Equalised(FEATURES, 1, gain=1)

    def features(
        self, images: Tensor, level: int, fade: Tensor | None = None, groups: int = 1
    ) -> Tensor:
        """The last hidden layer. Each of `groups` equal parts gets its own minibatch deviation."""
        x = _activated(self.from_image[level](images.contiguous(memory_format=torch.channels_last)))
        for index in reversed(range(level)):
            x = F.avg_pool2d(_activated(self.downs[index](_activated(self.convs[index](x)))), 2)
            if fade is not None and index == level - 1:
                coarse = _activated(self.from_image[index](F.avg_pool2d(images, 2)))
                x = torch.lerp(coarse, x, fade.to(x.dtype))
        parts = x.float().unflatten(0, (groups, -1))
        deviation = (parts.var(1, correction=0) + 1e-8).sqrt().mean((1, 2, 3)).to(x.dtype)
        deviation = deviation[:, None].expand(-1, parts.shape[1]).reshape(-1, 1, 1, 1)
        x = torch.cat([x, deviation.expand(-1, 1, 4, 4)], 1)
        return _activated(self.hidden(_activated(self.last(x)).permute(0, 2, 3, 1).flatten(1)))

    def forward(
        self, images: Tensor, level: int, fade: Tensor | None = None, groups: int = 1
    ) -> Tensor:
        return self.out(self.features(images, level, fade, groups))[:, 0].float()
