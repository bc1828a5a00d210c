"""The few looks into files that planning needs, remembered so that a new plan opens no file."""

from dataclasses import dataclass, field

import numpy as np
from PIL import Image

from morphogen.data.formats.files import damage
from morphogen.data.formats.headers import Header, read_headers
from morphogen.data.formats.reader import Moment, Piece, Reader
from morphogen.data.timelapse import Array
from morphogen.errors import MorphogenError

_THUMBNAIL_SIDE = 24


@dataclass
class Findings:
    """All that was seen in one state of a source's files."""

    headers: dict[str, list[Header]] = field(default_factory=dict)
    damage: dict[str, str] = field(default_factory=dict)
    thumbnails: dict[str, list[float]] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.headers) + len(self.thumbnails)


class Inspector:
    def __init__(self, reader: Reader, findings: Findings) -> None:
        self.reader = reader
        self.findings = findings

    def headers(self, file: str) -> list[Header]:
        """A file's series. There are none if it is damaged, and `findings.damage` then says how."""
        if file not in self.findings.headers:
            try:
                self.findings.headers[file] = read_headers(self.reader.files, file)
            except Exception as error:
                self.findings.damage[file] = damage(error)
                self.findings.headers[file] = []
        return self.findings.headers[file]

    def taken(self, file: str) -> float | None:
        """When a single frame was taken, in hours from any origin, if its metadata says."""
        headers = self.headers(file)
        return headers[0].taken if headers else None

    def thumbnail(self, file: str, frame: int | None = None) -> Array | None:
        """A small grey copy in the source's units, or None if the file cannot be read."""
        key = f"{frame}:{file}"
        if key not in self.findings.thumbnails:
            self.findings.thumbnails[key] = self._look(Piece(file, 0, frame))
        values = self.findings.thumbnails[key]
        return np.array(values) if values else None

    def _look(self, piece: Piece) -> list[float]:
        try:
            picture = self.reader.read(Moment(((piece,),), has_channel_files=True), _THUMBNAIL_SIDE)
        except MorphogenError:
            return []  # Decoding says what to do about it.
        except Exception as error:
            damage(error)
            return []
        grey = np.nan_to_num(picture.values.mean(-1, dtype=np.float32), posinf=0, neginf=0)
        small = Image.fromarray(grey).resize((_THUMBNAIL_SIDE,) * 2, Image.Resampling.BOX)
        return np.asarray(small).ravel().tolist()
