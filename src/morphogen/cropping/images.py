"""Small operations on images that drift correction and detection share."""

import cv2
import numpy as np

from morphogen.data.timelapse import Array

_RESIZABLE = (np.uint8, np.uint16, np.int16, np.float32)
_PADDING_STEPS = 0.2  # Lines of padding differ by less than this share of what others do.
_PADDING_SAMPLES = 24  # Along each line.
_PADDING_BLUR = 3  # Lines that shrinking and compression mix with it.
_MOST_ROWS = 30_000  # OpenCV remaps no more at once.
_SAMPLE_SIDE = 128  # A quantile of this many pixels squared is as good as that of all.


def halved(image: Array) -> Array:
    """The means of 2 x 2 pixels. An odd last row or column is left off."""
    height = image.shape[0] // 2
    width = image.shape[1] // 2
    even = image[: 2 * height, : 2 * width]
    small = cv2.resize(even, (width, height), interpolation=cv2.INTER_AREA)
    return small.reshape(height, width, *image.shape[2:])


def shrunk(frame: Array, factor: int) -> Array:
    """A frame (H, W, C) smaller by a power of two, in a type that OpenCV takes, without NaN."""
    if frame.dtype not in _RESIZABLE:
        frame = frame.astype(np.float32)
    for _ in range(factor.bit_length() - 1):
        frame = halved(frame)
    if frame.dtype.kind != "f":
        return frame
    finite = np.isfinite(frame)
    if finite.all():
        return frame
    return np.where(finite, frame, np.median(frame[finite]) if finite.any() else np.float32(0))


def enlarged_places(places: Array, factor: float) -> Array:
    """Where places in a small image lie in one that is `factor` times as large."""
    return (places + 0.5) * factor - 0.5


def grey(image: Array) -> Array:
    """The mean of the channels. (H, W, C) -> (H, W), float32."""
    image = image.astype(np.float32, copy=False)
    channels = image.shape[2]
    if channels == 1:
        return image[..., 0]
    return cv2.transform(image, np.full((1, channels), 1 / channels))


def blurred(image: Array, sigma: float) -> Array:
    side = 2 * round(2.5 * sigma) + 1
    return cv2.GaussianBlur(image, (side, side), sigma)


def sampled_quantile(image: Array, share: float) -> float:
    step = max(1, min(image.shape[:2]) // _SAMPLE_SIDE)
    values = image[::step, ::step].ravel()
    rank = round(share * (len(values) - 1))
    return float(np.partition(values, rank)[rank])


def sampled(image: Array, x: Array, y: Array) -> Array:
    """An image's values between its pixels. `x` and `y` are (N, ...); the border repeats."""
    columns = np.asarray(x, np.float32).reshape(len(x), -1)
    rows = np.asarray(y, np.float32).reshape(len(y), -1)
    blocks = [slice(start, start + _MOST_ROWS) for start in range(0, len(x), _MOST_ROWS)]
    values = [
        cv2.remap(image, columns[block], rows[block], cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
        for block in blocks
    ]
    return np.concatenate(values).reshape(*x.shape, *image.shape[2:])


def peak(surface: Array) -> tuple[Array, float]:
    """The place (x, y) of the highest value, to a fraction of a pixel, and that value."""
    row, column = divmod(int(surface.argmax()), surface.shape[1])
    around = np.array([-1, 0, 1])
    x = column + _vertex(*surface[row].take(column + around, mode="wrap"))
    y = row + _vertex(*surface[:, column].take(row + around, mode="wrap"))
    return np.array([x, y]), float(surface[row, column])


def _vertex(before: float, top: float, after: float) -> float:
    """Where a bell curve through three values is highest, in steps from the middle one."""
    if min(before, after) > 0:
        before, top, after = np.log([before, top, after])
    curvature = before - 2 * top + after
    return float((before - after) / (2 * curvature)) if curvature < 0 else 0.0


def pictured(image: Array) -> tuple[slice, slice]:
    """The rows and columns of a grey image that are not padding.

    Videos and stacks that were aligned before have borders that are plain or repeat their edge.
    """
    step = max(1, min(image.shape) // _PADDING_SAMPLES)
    return _unpadded(image[:, ::step]), _unpadded(image[::step].T)


def _unpadded(lines: Array) -> slice:
    steps = np.abs(np.diff(lines, axis=0)).mean(1)
    usual = np.sort(steps)[len(steps) // 2] if len(steps) else 0
    if not usual:
        return slice(0, len(lines))
    varying = np.flatnonzero(steps > _PADDING_STEPS * usual)
    start = int(varying[0]) + _PADDING_BLUR if varying[0] else 0
    stop = int(varying[-1]) + 2 - _PADDING_BLUR if varying[-1] < len(steps) - 1 else len(lines)
    return slice(start, stop) if stop - start > len(lines) / 2 else slice(0, len(lines))
