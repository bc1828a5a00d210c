"""The published formulas, written plainly: the reference for tests and the baseline for speed.

These functions use the weights of Morphogen's networks and none of its rewrites.
"""

import torch
import torch.nn.functional as F


def up(x):
    return F.interpolate(x, scale_factor=2.0, mode="nearest")


def lstm(net, first, frames):
    hidden = cell = torch.zeros_like(first)
    states = []
    for frame in range(frames):
        gates = net.input(first if frame == 0 else torch.zeros_like(first)) + net.state(hidden)
        write, forget, read, candidate = gates.chunk(4, 1)
        cell = forget.sigmoid() * cell + write.sigmoid() * candidate.tanh()
        hidden = read.sigmoid() * cell.tanh()
        states.append(hidden)
    return torch.stack(states, 1)


def up_block(block, x):
    main = block.first(up(block.first_norm(x).relu()))
    return block.second(block.second_norm(main).relu()) + block.skip(up(x))


def generate(net, noise, frames, kept=None):
    """With `kept`, a clip for each level as in training; without, only the full clip."""
    x = lstm(net.lstm, net.seed(noise).view(len(noise), -1, net.side, net.side), frames)
    clips = []
    for level, (block, head) in enumerate(zip(net.blocks, net.heads, strict=True)):
        if level and kept:
            x = x[:, kept[level - 1]]
        x = up_block(block, x.flatten(0, 1)).unflatten(0, x.shape[:2])
        if kept or level == 3:
            clips.append(head(x.flatten(0, 1)).unflatten(0, x.shape[:2]))
    return clips if kept else clips[0]


def pool(x, in_time, released):
    """The released code pads every odd axis. Morphogen leaves alone what it does not halve."""
    halved = [length > 1 and (in_time or axis > 0) for axis, length in enumerate(x.shape[2:])]
    if released:
        halved = [in_time, True, True]
    pads = [n % 2 if released or halve else 0 for n, halve in zip(x.shape[2:], halved, strict=True)]
    x = F.pad(x, [pad for pad in reversed(pads) for _ in range(2)])
    return F.avg_pool3d(x, [2 if halve else 1 for halve in halved])


def discriminate(net, pyramid, released=False):
    total = 0
    for level, clips in zip(net.levels, pyramid, strict=True):
        x = clips.transpose(1, 2)
        for block in level.blocks:
            main = block.second(block.first(x if block.leading else x.relu()).relu())
            x = sum(pool(path, not block.leading, released) for path in (main, block.skip(x)))
        total = total + level.out(x.sum((2, 3, 4)))[:, 0]
    return total


def progan_generate(net, latent, level, fade):
    def norm(x):
        return x / (x.square().mean(1, keepdim=True) + 1e-8).sqrt()

    def act(x):
        return norm(F.leaky_relu(x, 0.2))

    x = net.seed(norm(latent)).view(len(latent), 4, 4, -1).permute(0, 3, 1, 2)
    x = act(net.convs[0](act(x)))
    for index in range(level):
        before = up(x)
        x = act(net.convs[index + 1](act(net.ups[index](before))))
    return fade * net.to_image[level](x) + (1 - fade) * net.to_image[level - 1](before)


def plugin(net, noise, index):
    x = noise[:, None].expand(-1, len(index), -1)
    for depth, layer in enumerate(net.layers):
        x = layer(torch.cat([x, index[None, :, None].expand(len(x), -1, 1)], -1))
        x = x.relu() if depth < 3 else x
    return x / x.norm(dim=-1, keepdim=True) * 512**0.5
