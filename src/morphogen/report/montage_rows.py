"""The frames of a montage: which are shown, and on what intensity scale."""

from collections.abc import Sequence

import cv2
import numpy as np

from morphogen.data.recordings import Recording
from morphogen.data.timelapse import Array, evenly
from morphogen.errors import require
from morphogen.report.montage import Panel, Row

_LONGEST_SIDE = 640  # Pixels. The widest panel then has 400 to the inch.
_PERCENTILES = (0.1, 99.9)
_SAMPLED_EVERY = 3


def frames_shown(recording: Recording, columns: int, times: Sequence[float]) -> list[int | None]:
    """Evenly spaced frames, or those nearest to `times`. None for a time that was not recorded."""
    own = recording.times
    if not len(times):
        return list(evenly(len(own), min(columns, len(own))).tolist())
    reach = np.median(np.diff(own)) / 2 if len(own) > 1 else 0
    return [
        int(np.abs(own - time).argmin()) if own[0] - reach <= time <= own[-1] + reach else None
        for time in times
    ]


def montage_rows(
    recordings: Sequence[Recording], columns: int, times: Sequence[float], micrometres: float | None
) -> list[Row]:
    """Raises MorphogenError if there is no frame to show."""
    chosen = [frames_shown(recording, columns, times) for recording in recordings]
    decoded = [_decoded(*pair) for pair in zip(recordings, chosen, strict=True)]
    frames = [frame for own in decoded for frame, _ in own.values()]
    require(frames, "None of these sequences has a readable frame at those times.")
    low, high = _shared_scale(frames, recordings[0].fluorescence)
    rows = []
    for recording, indices, own in zip(recordings, chosen, decoded, strict=True):
        panels = []
        for index in indices:
            if index is None or index not in own:
                panels.append(Panel(None))
                continue
            shares = np.nan_to_num((own[index][0] - low) / (high - low)).clip(0, 1)
            stage = recording.stages[index] if recording.stages else ""
            frame = (255 * shares).round().astype(np.uint8)
            panels.append(Panel(frame, _time_text(recording, index), stage))
        width = next((width for _, width in own.values()), 0)
        rows.append(Row(recording.name, panels, width, micrometres or recording.micrometres))
    return rows


def _decoded(recording: Recording, indices: Sequence[int | None]) -> dict[int, tuple[Array, int]]:
    """Each readable frame, no larger than print needs, with its width in the source."""
    wanted = sorted({index for index in indices if index is not None})
    decoded = {}
    for index, frame in zip(wanted, recording.frames(wanted), strict=True):
        if frame is None:
            continue
        height, width = frame.shape[:2]
        shrink = _LONGEST_SIDE / max(height, width)
        if shrink < 1:
            size = (max(1, round(width * shrink)), max(1, round(height * shrink)))
            values = frame if frame.dtype == np.uint8 else frame.astype(np.float32)
            frame = np.atleast_3d(cv2.resize(values, size, interpolation=cv2.INTER_AREA))
        decoded[index] = (frame, width)
    return decoded


def _shared_scale(frames: Sequence[Array], per_channel: bool) -> tuple[Array, Array]:
    """One scale for the whole figure, so that brightness can be compared. Bytes keep theirs."""
    if all(frame.dtype == np.uint8 for frame in frames):
        return np.zeros(1), np.full(1, 255)
    samples = [frame[::_SAMPLED_EVERY, ::_SAMPLED_EVERY] for frame in frames]
    values = np.concatenate(
        [one.reshape(-1, one.shape[-1] if per_channel else 1) for one in samples]
    )
    low, high = np.nanpercentile(values, _PERCENTILES, axis=0)
    return low, np.where(high > low, high, low + 1)


def _time_text(recording: Recording, index: int) -> str:
    time = float(recording.times[index])
    if not recording.timed:
        return f"frame {time:g}"
    last = np.abs(recording.times).max()
    unit, per_hour = ("h", 1) if last >= 2 else ("min", 60) if last >= 1 / 30 else ("s", 3600)
    decimals = 1 if last * per_hour >= 10 else 2
    return f"{round(time * per_hour, decimals):g} {unit}"
