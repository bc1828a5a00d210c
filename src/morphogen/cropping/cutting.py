"""The one pass over all of a field's frames: decode, locate, cut and write."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from morphogen.cropping.keys import require_usual_shape
from morphogen.cropping.locating import Locator
from morphogen.cropping.plan import FieldPlan, Specimen
from morphogen.cropping.stacks import Stack
from morphogen.data.parallel import in_parallel
from morphogen.data.timelapse import Array

# Small windows wait, so that files are opened seldom. Large ones do not, as decoding stalls while a
# backlog is written.
_BYTES_PER_WRITE = 250_000
_MOST_WAITING_BYTES = 32_000_000


@dataclass(frozen=True)
class Window:
    width: int  # In the source.
    side: int  # In the output. It is less only if the user asks.


def cut(frame: Array, centre: Array, window: Window) -> Array:
    """The source's own pixels around the nearest whole place. Beyond the border is plain."""
    left, top = np.floor(centre - window.width / 2 + 0.5).astype(int).tolist()
    part = frame[
        max(top, 0) : max(top + window.width, 0), max(left, 0) : max(left + window.width, 0)
    ]
    if part.shape[:2] == (window.width, window.width):
        pixels = part.copy()  # A view would keep the whole frame in memory.
    else:
        pixels = np.empty((window.width, window.width, frame.shape[2]), frame.dtype)
        pixels[:] = _border_colour(part if part.size else frame)
        if part.size:
            pixels[max(-top, 0) :, max(-left, 0) :][: part.shape[0], : part.shape[1]] = part
    if window.side == window.width:
        return pixels
    small = cv2.resize(pixels.astype(float), (window.side,) * 2, interpolation=cv2.INTER_AREA)
    small = small if frame.dtype.kind == "f" else small.round()
    return small.reshape(window.side, window.side, -1).astype(frame.dtype)


def _border_colour(image: Array) -> Array:
    border = np.concatenate([image[0], image[-1], image[:, 0], image[:, -1]])
    return np.sort(border, axis=0)[len(border) // 2]


def wanted_frames(specimen: Specimen, length: int) -> Array:
    if specimen.given is None:
        return np.arange(length)
    return np.flatnonzero(~np.isnan(specimen.given[:, 0]))


def cut_field(
    plan: FieldPlan, window: Window, files: list[Path], advance: Callable[[], None]
) -> Array:
    """Write a stack for each specimen, and give the places (frames, specimens, 2) that were cut.

    A damaged frame is left out, noted in the plan, and has NaN for its places.
    """
    recording = plan.recording
    locator = Locator(plan)
    scale = window.width / window.side
    stacks = [
        Stack(file, recording, wanted_frames(specimen, len(recording)), window.side, scale)
        for specimen, file in zip(plan.specimens, files, strict=True)
    ]
    places = np.full((len(recording), len(stacks), 2), np.nan)

    def windows_of(job: tuple[int, Array | None]) -> dict[int, Array]:
        index, frame = job
        if frame is None:
            plan.notes.append(
                f"{recording.files[index]} is damaged: frame {index + 1} is left out."
            )
            return {}
        require_usual_shape(recording, index, frame)
        places[index] = locator.places(index, frame)
        present = np.flatnonzero(~np.isnan(places[index, :, 0]))
        return {number: cut(frame, places[index, number], window) for number in present.tolist()}

    waiting: list[dict[int, Array]] = []
    frame_bytes = len(stacks) * window.side**2 * recording.shape[2] * recording.dtype.itemsize
    buffer_bytes = min(len(stacks) * _BYTES_PER_WRITE, _MOST_WAITING_BYTES)
    for index, windows in enumerate(in_parallel(windows_of, enumerate(recording.frames())), 1):
        waiting.append(windows)
        if len(waiting) * frame_bytes >= buffer_bytes or index == len(recording):
            for number, stack in enumerate(stacks):
                stack.append([windows[number] for windows in waiting if number in windows])
            waiting.clear()
        advance()

    for number, stack in enumerate(stacks):
        written = np.flatnonzero(~np.isnan(places[:, number, 0]))
        if not len(written):
            stack.path.unlink()
        elif len(written) < len(stack.frames):
            stack.shorten(written)
    return places
