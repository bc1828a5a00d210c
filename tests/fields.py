"""Small fields with known places, drawn apart from the product's simulator."""

import csv

import numpy as np
import tifffile

from morphogen import TimeLapse


def discs(paths, radii, size=160, noise=2.0, seed=0):
    """Bright discs among fixed specks: uint8 (T, H, W, 1). Paths are (N, T, 2), radii (N, T)."""
    paths = np.asarray(paths, float)
    radii = np.broadcast_to(radii, paths.shape[:2])
    rng = np.random.default_rng(seed)
    y, x = np.mgrid[:size, :size]
    frames = np.full((paths.shape[1], size, size), 70.0)
    frames[:, *rng.integers(0, size, (2, size))] += 25
    for path, own_radii in zip(paths, radii, strict=True):
        for frame, (cx, cy), radius in zip(frames, path, own_radii, strict=True):
            cover = np.clip(radius - np.hypot(x - cx, y - cy) + 0.5, 0, 1) * (radius > 0)
            frame += cover * (190 - frame)
    return (frames + rng.normal(0, noise, frames.shape)).clip(0, 255).astype(np.uint8)[..., None]


def still(centres, frames):
    return np.repeat(np.asarray(centres, float)[:, None], frames, 1)


def field(frames, name="dish", **facts):
    return TimeLapse(name, frames, np.arange(len(frames)) * 2.0, **facts)


def save_stack(path, frames, axes="TYX", micrometres=0.5):
    path.parent.mkdir(parents=True, exist_ok=True)
    metadata = {"axes": axes, "TimeIncrement": 7200, "TimeIncrementUnit": "s"}
    metadata |= {"PhysicalSizeX": micrometres, "PhysicalSizeY": micrometres}
    photometric = "rgb" if axes.endswith("S") else "minisblack"
    tifffile.imwrite(path, frames, ome=True, metadata=metadata, photometric=photometric)


def rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def nearest(cropped, centre):
    """The crop that ends closest to a place."""
    return min(cropped.crops, key=lambda crop: np.linalg.norm(crop.centres[-1] - centre))
