"""ResNet-18 as a pyramid of features, shared by the discriminators and the stage classifier."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

WIDTHS = (64, 64, 128, 256, 512)
_IMAGENET_MEAN, _IMAGENET_STD = 0.45, 0.226


def three_channels(images: Tensor) -> Tensor:
    """(N, C, H, W) with 1, 2 or 3 channels -> 3, as `as_rgb` shows them."""
    if images.shape[1] == 2:
        return F.pad(images, (0, 0, 0, 0, 0, 1))
    return images.expand(-1, 3, -1, -1)


def resized(images: Tensor, size: int) -> Tensor:
    if images.shape[-1] == size:
        return images
    return F.interpolate(images.float(), size, mode="bilinear", antialias=True)


class _Block(nn.Module):
    def __init__(self, source: Any) -> None:
        super().__init__()
        self.first = fuse_conv_bn_eval(source.conv1, source.bn1)
        self.second = fuse_conv_bn_eval(source.conv2, source.bn2)
        self.skip = fuse_conv_bn_eval(*source.downsample) if source.downsample else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        return F.relu_(self.second(F.relu_(self.first(x))).add_(self.skip(x)))


class Trunk(nn.Module):
    """The stem and the first `depth` stages of a timm ResNet-18, with batch norms folded in."""

    def __init__(self, resnet: Any, depth: int) -> None:
        super().__init__()
        self.stem = fuse_conv_bn_eval(resnet.conv1, resnet.bn1)
        layers = (resnet.layer1, resnet.layer2, resnet.layer3, resnet.layer4)[:depth]
        self.stages = nn.ModuleList(nn.Sequential(*map(_Block, layer)) for layer in layers)
        self.widths = WIDTHS[: depth + 1]
        self.requires_grad_(False)

    def forward(self, images: Tensor) -> list[Tensor]:
        """Images in 0..1 -> feature maps at 1/4, 1/4, 1/8, 1/16 (and 1/32) of their size."""
        x = three_channels(((images - _IMAGENET_MEAN) / _IMAGENET_STD).to(self.stem.weight.dtype))
        x = self.stem(x.contiguous(memory_format=torch.channels_last))
        levels = [F.max_pool2d(x, 3, 2, 1).relu()]
        for stage in self.stages:
            levels.append(stage(levels[-1]))
        return levels


def pooled(levels: list[Tensor]) -> Tensor:
    """Every level's mean over space. The early ones keep the colour that late ones discard."""
    # Channels last here too, or the gradients would come back in another, slower layout.
    return torch.cat([level.movedim(1, -1).mean((1, 2)) for level in levels], 1).float()
