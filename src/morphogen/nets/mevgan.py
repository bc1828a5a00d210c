"""MeVGAN's plugin and video discriminator (Struski et al.), for clips of any length."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from morphogen.nets.progan import LATENT

NOISE = 2047
_PUBLISHED_FRAMES = 8


class Plugin(nn.Module):
    """One noise vector and a frame index -> the frozen ProGAN's latent code for that frame."""

    def __init__(self) -> None:
        super().__init__()
        shapes = [(2048, 1535), (1536, 1023), (1024, 511), (512, LATENT)]
        self.layers = nn.ModuleList(nn.Linear(*shape) for shape in shapes)

    def forward(self, noise: Tensor, index: Tensor) -> Tensor:
        """(N, NOISE) and (T,) -> (N, T, LATENT)."""
        x = noise[:, None]
        for depth, layer in enumerate(self.layers):
            assert isinstance(layer, nn.Linear)
            # Appending the index equals adding its column, so the first product is once a clip.
            own, timed = layer.weight.split([layer.in_features - 1, 1], 1)
            x = F.linear(x.relu() if depth else x, own, layer.bias) + index[:, None] * timed.T
        return F.normalize(x.float(), dim=-1) * LATENT**0.5


class VideoDiscriminator(nn.Module):
    """Sees a clip as a one-channel image of frames by features, and gives a logit."""

    def __init__(self, frames: int) -> None:
        super().__init__()
        shapes = [(1, 16, (3, 10)), (16, 8, (3, 8)), (8, 4, (3, 6)), (4, 1, (2, 6))]
        self.convs = nn.ModuleList(nn.Conv2d(*shape, stride=(1, 2)) for shape in shapes)
        self.padding = max(0, _PUBLISHED_FRAMES - frames)
        self.out = nn.Linear(27 * (frames + self.padding - _PUBLISHED_FRAMES + 1), 1)

    def forward(self, features: Tensor) -> Tensor:
        x = F.pad(features[:, None], (0, 0, self.padding // 2, self.padding - self.padding // 2))
        for conv in self.convs[:-1]:
            x = torch.relu(conv(x))
        # Leaky, since a plain ReLU on this single channel can die and end all learning.
        return self.out(F.leaky_relu(self.convs[-1](x), 0.2).flatten(1))[:, 0].float()
