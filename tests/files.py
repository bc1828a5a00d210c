"""Small files whose frames are flat greys, so that a frame's value tells which one it is."""

import numpy as np
from PIL import Image


def flat(value, shape=(32, 32), dtype=np.uint8):
    return np.full(shape, value, dtype)


def stack(values, **options):
    return np.stack([flat(value, **options) for value in values])


def save(path, content, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(flat(content) if np.isscalar(content) else content).save(path, **options)


def save_all(root, values):
    for name, value in values.items():
        save(root / name, value)
    return root


def greys(dataset):
    return {
        s.name: s.frames[:, s.frames.shape[1] // 2, s.frames.shape[2] // 2, 0].tolist()
        for s in dataset
    }


def specimen(s, t, c=0, z=0, lifelike=True):
    """A 32 px frame whose centre tells specimen, time, channel and plane.

    Around it, a lifelike one has a texture of its own that changes slowly. Others are flat.
    """
    value = 20 + 30 * t + 7 * s + 110 * c + 2 * z
    if not lifelike:
        return flat(value)
    first, last = np.random.default_rng(s).standard_normal((2, 8, 8))
    texture = first * np.cos(t / 3) + last * np.sin(t / 3)
    frame = (128 + 35 * texture).clip(0, 255).astype(np.uint8).repeat(4, 0).repeat(4, 1)
    frame[16, 16] = round(value)
    return frame
