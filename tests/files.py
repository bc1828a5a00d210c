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
