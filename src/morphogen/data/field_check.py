"""Whether recordings look like fields of several specimens, which `crop` should cut first.

It judges the small stored frames in a few milliseconds, and keeps silent when in doubt.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from morphogen.data.timelapse import Array, TimeLapse, evenly

_SAMPLE = 5  # Sequences, most of which must look like fields.
_MOST = 0.65
_SMALLEST_SIDE = 48  # In smaller frames, cells look like specimens.
_LARGEST_SIDE = 96
_BLOB_SCALES = (1.0, 2.0, 2.5, 3.2)  # In 64ths of the side.
_FEWEST = 5  # A specimen may have a few neighbours in view.
_DISTINCT = 0.08  # Of the strongest contrast in the frame.
_FAINTEST = 2.5  # Grey levels.
_SPREAD = 0.5  # Of the side. One specimen's cells lie closer together.
_BODY = 0.4  # Of the side: how far a single specimen reaches from the middle.
_RING = 0.09  # Of the side. Marks in a ring this narrow line one specimen's shell.
_SURROUND = 0.6
_STANDS_OUT = 0.4  # Of the blobs' contrast.
_LASTING = 0.65  # The share of blobs that were already in their places. Cells move and divide.
_REGULAR = 8  # A grid's frequency has this many times the power of its neighbours.
_NEIGHBOURS = np.array([-5, -4, -3, 3, 4, 5])


def field_note(sequences: Sequence[TimeLapse]) -> str | None:
    """What to tell the user if most of these uint8 sequences look like fields."""
    sample = [sequences[i] for i in evenly(len(sequences), min(len(sequences), _SAMPLE))]
    fields = [sequence for sequence in sample if looks_like_field(sequence.frames)]
    if not fields or len(fields) < _MOST * len(sample):
        return None
    return (
        f"{fields[0].name} looks like a field of several specimens, but counts as one. "
        "Cut them out first: morphogen crop DATA --out specimens"
    )


def looks_like_field(frames: Array) -> bool:
    """Of uint8 frames (T, H, W, C)."""
    if len(frames[-1]) < _SMALLEST_SIDE:
        return False
    last = _grey(frames[-1])
    earlier = _grey(frames[round(0.75 * (len(frames) - 1))])
    return _is_grid(last) or any(
        _are_specimens(sign * last, sign * earlier, scale * len(last) / 64)
        for scale in _BLOB_SCALES
        for sign in (1, -1)
    )


def _grey(frame: Array) -> Array:
    side = min(len(frame), _LARGEST_SIDE)
    return cv2.resize(frame.mean(-1, dtype=np.float32), (side, side), interpolation=cv2.INTER_AREA)


def _blurred(image: Array, sigma: float) -> Array:
    return cv2.GaussianBlur(image, (0, 0), sigma)


def _is_grid(image: Array) -> bool:
    """A plate's colonies are too small to see here, but their rows and columns are not."""
    window = np.hanning(len(image))
    detail = (image - _blurred(image, 2)) * np.outer(window, window)
    power = np.square(np.abs(np.fft.fft2(detail)))
    shortest = len(image) // 8  # Fewer lines than eight are found as blobs.

    def has_lines(spectrum: Array) -> bool:
        along = spectrum[:, [-1, 0, 1]].sum(1)
        frequencies = np.arange(shortest, len(image) // 2 + 1)
        usual = along[(frequencies[:, None] + _NEIGHBOURS) % len(image)].mean(1)
        noise = len(image) ** 2  # Of one grey level.
        return bool(np.any(along[frequencies] > _REGULAR * (usual + noise)))

    return has_lines(power) and has_lines(power.T)


def _blobs(image: Array, sigma: float) -> Array:
    """The places (x, y) that are brighter than all of a ring around them."""
    smooth = _blurred(image, sigma / 2)
    radius = round(2 * sigma)
    ring = cv2.circle(np.zeros((2 * radius + 1,) * 2, np.uint8), (radius, radius), radius, 1)
    lead = smooth - cv2.dilate(smooth, ring, borderType=cv2.BORDER_REPLICATE)
    strongest = np.abs(smooth - _blurred(image, 2 * sigma)).max()
    clear = (lead > max(_DISTINCT * strongest, _FAINTEST)).astype(np.uint8)
    return np.asarray(cv2.connectedComponentsWithStats(clear)[3][1:])


def _are_specimens(last: Array, earlier: Array, sigma: float) -> bool:
    places = _blobs(last, sigma)
    if len(places) < _FEWEST or np.ptp(places, axis=0).max() < _SPREAD * len(last):
        return False
    if _are_marks_on_one(last, places):
        return False
    before = _blobs(earlier, sigma)
    distances = np.linalg.norm(places[:, None] - before, axis=2).min(1, initial=np.inf)
    return bool(np.mean(distances <= max(1.25 * sigma, 1.5)) >= _LASTING)


def _are_marks_on_one(image: Array, places: Array) -> bool:
    """Whether the blobs lie on or in one body in the middle, and not on a plain background."""
    side = len(image)
    inner, middle, outer = np.quantile(np.linalg.norm(places - side / 2, axis=1), [0.2, 0.5, 0.8])
    if middle > _BODY * side:
        return False
    if outer - inner < _RING * side:
        return True
    steps = np.arange(side) - side / 2
    distances = np.hypot(steps[:, None], steps) / side
    surround = np.median(image[(distances > _BODY) & (distances < _SURROUND)])
    blobs = np.median(image[places[:, 1].astype(int), places[:, 0].astype(int)])
    between = np.median(image[distances < 0.75 * _BODY])
    return bool(abs(between - surround) > _STANDS_OUT * abs(blobs - surround))
