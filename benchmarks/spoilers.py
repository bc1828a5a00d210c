"""Ways to spoil real sequences, which any measure worth trusting must notice."""

from collections.abc import Callable

import numpy as np
from scipy.ndimage import gaussian_filter

from morphogen.data.timelapse import Array

Spoiler = Callable[[Array, np.random.Generator], Array]


def _shuffled(clips: Array, rng: np.random.Generator) -> Array:
    return np.stack([rng.permutation(clip) for clip in clips])


def _swapped(clips: Array, rng: np.random.Generator) -> Array:
    return np.stack([rng.permutation(moment) for moment in clips.swapaxes(0, 1)], 1)


def _noisy(clips: Array, rng: np.random.Generator) -> Array:
    return np.asarray((clips + rng.normal(0, 12, clips.shape)).clip(0, 255), np.uint8)


def _others(clips: Array) -> Array:
    """For each clip, another specimen's."""
    return np.roll(clips, len(clips) // 2, 0)


def _bytes(values: Array) -> Array:
    return np.asarray(values.round().clip(0, 255), np.uint8)


def _late(clips: Array) -> int:
    """The first frame of the last two fifths, by when a specimen has shown what it is."""
    return round(0.6 * clips.shape[1])


def _spliced(clips: Array, rng: np.random.Generator) -> Array:
    return np.concatenate([clips[:, : _late(clips)], _others(clips)[:, _late(clips) :]], 1)


def _cross_faded(clips: Array, rng: np.random.Generator) -> Array:
    share = np.linspace(0, 1, clips.shape[1])[:, None, None, None]
    return _bytes((1 - share) * clips + share * _others(clips))


def _recoloured(clips: Array, rng: np.random.Generator) -> Array:
    """Midway, the centre takes another specimen's colour and keeps its own outline and marks."""
    side = clips.shape[2]
    middle = slice(round(0.4 * side), round(0.6 * side))
    colours = clips[:, :, middle, middle].mean((2, 3), keepdims=True)
    return _shifted_late(clips, _others(colours) - colours)


def _tinted(clips: Array, rng: np.random.Generator) -> Array:
    """Midway, the centre takes a tint of its own: a change even where all share one colour."""
    count, frames, *_, channels = clips.shape
    return _shifted_late(clips, rng.normal(0, 25, (count, 1, 1, 1, channels)).repeat(frames, 1))


def _shifted_late(clips: Array, colours: Array) -> Array:
    axis = np.linspace(-1, 1, clips.shape[2])
    centre = np.exp(-((np.hypot(axis[:, None], axis) / 0.4) ** 4))[..., None]
    shift = colours * centre
    shift[:, : _late(clips)] = 0
    return _bytes(clips + shift)


def _blotted(clips: Array, rng: np.random.Generator) -> Array:
    """Each frame has three dark marks of its own."""
    side = clips.shape[2]
    marked = clips.copy()
    for frame in marked.reshape(-1, *clips.shape[2:]):
        for top, left in rng.integers(side // 4, 3 * side // 4 - side // 16, (3, 2)):
            frame[top : top + side // 16, left : left + side // 16] //= 2
    return marked


def _restless(clips: Array, rng: np.random.Generator) -> Array:
    """The fine pattern is another specimen's in every frame."""
    coarse = gaussian_filter(clips.astype(np.float32), (0, 0, 2, 2, 0))
    return _bytes(coarse + _swapped(clips - coarse, rng))


def _vanishing(clips: Array, rng: np.random.Generator) -> Array:
    """Every other specimen develops, and then is as it began."""
    undone = clips.copy()
    undone[::2, _late(clips) + 1 :] = clips[::2, :1]
    return undone


def _relit(clips: Array, rng: np.random.Generator) -> Array:
    """One specimen, with its own exposure, tint, slope of light and noise in each sequence."""
    count, _, side, _, channels = clips.shape
    usual = np.square(clips - clips.mean(0), dtype=np.float32).mean((1, 2, 3, 4)).argsort()
    specimen = clips[usual[count // 2]] / 255
    axis = np.linspace(-1, 1, side)
    lit = []
    for _ in range(count):
        down, across = rng.normal(0, 0.08, 2)
        slope = (1 + down * axis[:, None] + across * axis)[..., None]
        gain = rng.uniform(0.7, 1.15) * rng.normal(1, 0.05, channels)
        light = specimen ** rng.uniform(0.8, 1.25) * gain * slope
        lit.append(255 * light + rng.normal(0, 1.5, specimen.shape))
    return _bytes(np.array(lit))


def _relit_and_turned(clips: Array, rng: np.random.Generator) -> Array:
    turned = [np.rot90(clip, rng.integers(4), (1, 2)) for clip in _relit(clips, rng)]
    return np.stack([clip[:, :, :: rng.choice([-1, 1])] for clip in turned])


# Each takes and returns uint8 clips (N, T, H, W, C).
CONTROLS: dict[str, Spoiler] = {
    "unspoiled": lambda clips, _: clips,
    "reversed": lambda clips, _: clips[:, ::-1],
    "shuffled": _shuffled,
    "frozen": lambda clips, _: clips[:, [clips.shape[1] // 2] * clips.shape[1]],
    "swapped": _swapped,
    "blurred": lambda clips, _: gaussian_filter(clips, (0, 0, 1.2, 1.2, 0)),
    "noisy": _noisy,
    "repeated": lambda clips, _: clips[[0] * len(clips)],
    "relit": _relit,
    "relit and turned": _relit_and_turned,
    "spliced": _spliced,
    "cross-faded": _cross_faded,
    "recoloured": _recoloured,
    "tinted": _tinted,
    "blotted": _blotted,
    "restless": _restless,
    "vanishing": _vanishing,
}
CHANGES_OF_IDENTITY = (
    "spliced",
    "cross-faded",
    "recoloured",
    "tinted",
    "blotted",
    "restless",
    "vanishing",
)
ONE_SPECIMEN = ("repeated", "relit", "relit and turned")
