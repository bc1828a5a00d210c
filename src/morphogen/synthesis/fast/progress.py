"""How far a frame has come in its development, from 0 to 1."""

import numpy as np

from morphogen.data.timelapse import Array

NEVER = 1e6  # The onset of a stage that is not reached. Its negative is before the recording.


def own_share(times: Array) -> Array:
    """How much of their recording has passed at these times."""
    duration = times[-1] - times[0]
    return np.asarray((times - times[0]) / (duration or 1))


def stage_progress(labels: Array, count: int) -> Array:
    """Over `count` stages: each frame's stage, plus how far through that stage it is."""
    starts = np.flatnonzero(np.diff(labels, prepend=-1))
    lengths = np.diff(starts, append=len(labels))
    frames_into_stage = np.arange(len(labels)) - starts.repeat(lengths) + 0.5
    return np.asarray((labels + frames_into_stage / lengths.repeat(lengths)) / count)


def labels_at(onsets: Array, shares: Array) -> Array:
    """Stages at `shares` (..., T) of recordings with these `onsets` (..., stages - 1)."""
    return np.asarray((onsets[..., None, :] <= shares[..., None]).sum(-1))


def within_stage(onsets: Array, labels: Array, shares: Array, step: float) -> Array:
    """How far through its stage each frame is, whichever other frames are asked for.

    `step` is the share of the recording that lies between two real frames.
    """
    edges = np.concatenate([[-NEVER], onsets, [NEVER]]).clip(-step / 2, 1 + step / 2)
    began = edges[labels]
    length = np.diff(edges)[labels].clip(1e-6)
    margin = (step / length / 2).clip(max=0.5)  # Real frames come no closer to an onset.
    return np.asarray(((shares - began) / length).clip(margin, 1 - margin))


def onsets_of(labels: Array, times: Array, count: int) -> Array:
    """The shares of a recording at which the stages after the first begin, between two frames."""
    shares = own_share(times)
    between = np.concatenate([[-NEVER], (shares[1:] + shares[:-1]) / 2, [NEVER]])
    frames_before = (labels[:, None] < np.arange(1, count)).sum(0)
    return np.asarray(between[frames_before])
