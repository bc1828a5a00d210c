"""Videos, read in order where possible, and by seeking otherwise."""

from bisect import bisect_right
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import av
import numpy as np

from morphogen.data.formats.series import Blocks, Index, Series
from morphogen.data.options import require_frame_size, require_length
from morphogen.data.timelapse import Array

_LEAST_PRESENT = 0.9  # Trimmed videos declare a few frames that they hide.


def open_video(path: Path, closing: ExitStack) -> list[Series]:
    video = _Video(path)
    closing.callback(video.close)
    video.count_frames()
    return [Series(Blocks(video.shape, 1, video.read), "TYXS", is_movie=True)]


class _Video:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.opened = ExitStack()
        self.shape: Index = ()
        self.stamps: list[int] = []  # Of every frame, if seeking by them can be trusted.
        self.keyframes = [0]
        self.frames: Iterator[av.VideoFrame] = iter(())
        self.next_index = 0

    def close(self) -> None:
        self.opened.close()

    def count_frames(self) -> None:
        """Through the packets alone, which takes no decoding."""
        self._rewind()
        codec = self.stream.codec_context
        require_frame_size(self.path, codec.height, codec.width)
        require_length(self.path, self.stream.frames)
        packets = []
        for packet in self.container.demux(self.stream):
            if packet.size and not packet.is_discard:
                packets.append((packet.pts, packet.is_keyframe))
                require_length(self.path, len(packets))
        if not packets or len(packets) < _LEAST_PRESENT * self.stream.frames:
            raise ValueError(f"it ends after {len(packets)} of {self.stream.frames} frames")
        stamps = {stamp for stamp, _ in packets if stamp is not None}
        # AVI has no times of display, so they are wrong for frames that are stored out of order.
        reordered = self.container.format.name == "avi" and codec.has_b_frames
        if len(stamps) == len(packets) and not reordered:
            self.stamps = sorted(stamps)
            self.keyframes += [i for i, (_, is_key) in enumerate(sorted(packets)) if is_key]
        self.shape = (len(packets), codec.height, codec.width, 3)
        self._rewind()

    def read(self, index: Index) -> Array:
        (wanted,) = index
        keyframe = self.keyframes[bisect_right(self.keyframes, wanted) - 1]
        if not keyframe <= self.next_index <= wanted:
            self._jump_to(keyframe)
        for frame in self.frames:
            self.next_index += 1
            if self.next_index > wanted:
                if frame.is_corrupt:
                    raise ValueError(f"frame {wanted + 1} is corrupt")
                return _values(frame)
        raise ValueError(f"it ends before frame {wanted + 1}")

    def _jump_to(self, keyframe: int) -> None:
        if keyframe == 0:
            self._rewind()
            return
        stamp = self.stamps[keyframe]
        self.container.seek(stamp, stream=self.stream)
        decoded = self.container.decode(self.stream)
        self.frames = (frame for frame in decoded if frame.pts is None or frame.pts >= stamp)
        self.next_index = keyframe

    def _rewind(self) -> None:
        self.opened.close()
        file = self.opened.enter_context(self.path.open("rb"))
        # An open file, and no protocols: a playlist with a video's name can reach nothing else.
        container = av.open(file, "r", options={"protocol_whitelist": "none"})
        self.container: Any = self.opened.enter_context(container)
        self.stream = self.container.streams.video[0]
        self.frames = self.container.decode(self.stream)
        self.next_index = 0


def _values(frame: av.VideoFrame) -> Array:
    layout = "rgb24"
    if frame.format.components[0].bits > 8:
        layout = "gray16le" if frame.format.name.startswith("gray") else "rgb48le"
    values = np.atleast_3d(frame.to_ndarray(format=layout))
    return np.rot90(values, round(frame.rotation / 90))
