"""Simulated embryo-like time-lapses: a fixture for the demo and tests, no evidence of quality."""

import numpy as np

from morphogen.data.timelapse import Array, TimeLapse

STAGES = ("1-cell", "2-cell", "4-cell", "8-cell", "morula", "blastocyst")
_ONSETS = np.array([0, 22, 40, 58, 78, 98])
_PACE = {"A": 0.88, "B": 1.0, "C": 1.15}
_FRAGMENTS = {"A": 0, "B": 3, "C": 8}


def simulate(count: int = 96, frames: int = 16, size: int = 64, seed: int = 0) -> list[TimeLapse]:
    """Embryos that cleave, compact and form a cavity. Poorer grades are slower and fragmented."""
    return [_embryo(index, frames, size, seed) for index in range(count)]


def _embryo(index: int, frames: int, size: int, seed: int) -> TimeLapse:
    rng = np.random.default_rng([seed, index])
    grade = str(rng.choice(list(_PACE)))
    onsets = np.sort(_ONSETS * _PACE[grade] * rng.normal(1, 0.04, len(STAGES)))
    hours = np.linspace(0, 130, frames)
    stages = np.searchsorted(onsets, hours, side="right") - 1
    axis = np.linspace(-1, 1, size)
    # Positions are complex numbers, so that a turn is a product.
    plane = (axis + 1j * axis[:, None] - complex(*rng.normal(0, 0.06, 2))) / rng.uniform(0.85, 1.05)
    plane = plane * np.exp(2j * np.pi * rng.random())
    plane = plane + rng.uniform(0, 0.12) * np.exp(2j * np.pi * rng.random()) * plane.conj()  # Oval.
    shell, shade = rng.uniform(0.7, 0.8), rng.uniform(0.36, 0.46)
    jitter = rng.normal(0, 0.03, 8) + 1j * rng.normal(0, 0.03, 8)
    fragments = 0.52 * np.exp(2j * np.pi * rng.random(_FRAGMENTS[grade]))
    light = rng.uniform(0.5, 0.65) + 0.04 * plane.real
    images = []
    for hour, stage in zip(hours, stages, strict=True):
        image = _disc(light, plane, 0, shell, 0.68)
        image = _disc(image, plane, 0, 0.64, 0.58)
        cells = min(2**stage, 8)
        spread, radius = [(0, 0.5), (0.25, 0.34), (0.31, 0.27), (0.37, 0.2), (0.24, 0.29)][
            min(stage, 4)
        ]
        centres = spread * np.exp(2j * np.pi * np.arange(cells) / cells) + jitter[:cells]
        for centre in centres:
            image = _disc(image, plane, centre, radius, shade, rim=0.2 if stage < 4 else 0.04)
        if stage == 5:
            cavity = min(0.42, 0.2 + (hour - onsets[5]) / 100)
            image = _disc(_disc(image, plane, 0, 0.58, shade), plane, 0.1, cavity, 0.7)
        for fragment in fragments if stage else []:
            image = _disc(image, plane, fragment, 0.055, 0.3)
        images.append(image + rng.normal(0, 0.01, image.shape))
    pixels = (np.clip(images, 0, 1)[..., None] * 255).round().astype(np.uint8)
    names = [STAGES[stage] for stage in stages]
    group = f"patient{index // 3 + 1:03d}"
    return TimeLapse(f"simulated{index + 1:03d}", pixels, hours, names, group, {"grade": grade})


def _disc(
    image: Array, plane: Array, centre: complex, radius: float, grey: float, rim: float = 0.2
) -> Array:
    outside = np.abs(plane - centre) - radius
    cover = np.clip(0.5 - outside / 0.04, 0, 1)
    return np.asarray(image + cover * (grey - image) - rim * np.exp(-np.square(outside / 0.025)))
