"""Small imitations of the containers that microscopes write. Frames are flat greys."""

import json
import struct

import numpy as np
import tifffile
from files import flat

OME = '<?xml version="1.0"?><OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06"'


def grey(t, position=0, channel=0):
    return 20 + 15 * t + 3 * position + 100 * channel


def plain_tiff(path, pixels, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    tifffile.imwrite(path, pixels, **{"photometric": "minisblack", "metadata": None, **options})


def ome_image(number, files, frames_each):
    """The XML of one position, with a frame every half hour, spread over `files`."""
    blocks = "".join(
        f'<TiffData FirstT="{i * frames_each}" IFD="0" PlaneCount="{frames_each}">'
        f'<UUID FileName="{file}">urn:uuid:{file}</UUID></TiffData>'
        for i, file in enumerate(files)
    )
    return (
        f'<Image ID="Image:{number}"><Pixels DimensionOrder="XYCZT" Type="uint8" SizeX="32"'
        f' SizeY="32" SizeC="1" SizeZ="1" SizeT="{len(files) * frames_each}" TimeIncrement="1800"'
        f' PhysicalSizeX="500" PhysicalSizeXUnit="nm">{blocks}</Pixels></Image>'
    )


def ome_file(path, xml, values):
    description = f'{OME} UUID="urn:uuid:{path.name}">{xml}</OME>'
    plain_tiff(path, np.stack([flat(value) for value in values]), description=description)


def micro_manager_stack(path, pictures, draw=lambda *at: flat(grey(*at))):
    """A header, a summary, a page for each (time, position, channel), and their index."""
    summary = (
        json.dumps({"MicroManagerVersion": "2.0", "Interval_ms": 1_800_000}).ljust(100).encode()
    )
    note_bytes = 60
    tags_bytes = 2 + 11 * 12 + 4
    height, width = draw(*pictures[0]).shape
    page_bytes = tags_bytes + height * width + note_bytes
    first = 40 + len(summary)
    end = first + page_bytes * len(pictures)
    pages = b""
    index = struct.pack("<II", 3453623, len(pictures))
    for number, (t, position, channel) in enumerate(pictures):
        at = first + page_bytes * number
        pixels_at = at + tags_bytes
        tags = [(256, 4, 1, width), (257, 4, 1, height), (258, 3, 1, 8), (259, 3, 1, 1)]
        tags += [(262, 3, 1, 1), (273, 4, 1, pixels_at), (277, 3, 1, 1), (278, 3, 1, height)]
        tags += [(279, 4, 1, height * width), (296, 3, 1, 1)]
        tags += [(51123, 2, note_bytes, pixels_at + height * width)]
        note = json.dumps({"ElapsedTime-ms": 1_800_000 * t + 36_000 * position})
        pages += struct.pack("<H", len(tags)) + b"".join(struct.pack("<HHII", *tag) for tag in tags)
        pages += struct.pack("<I", at + page_bytes if at + page_bytes < end else 0)
        pages += draw(t, position, channel).tobytes() + note.ljust(note_bytes - 1).encode() + b"\0"
        index += struct.pack("<5I", channel, 0, t, position, at)
    offsets = (54773648, end, 483765892, 0, 99384722, 0, 2355492, len(summary))
    path.write_bytes(struct.pack("<2sH9I", b"II", 42, first, *offsets) + summary + pages + index)


def zarr_group(path, **attributes):
    path.mkdir(parents=True, exist_ok=True)
    (path / ".zgroup").write_text('{"zarr_format": 2}')
    (path / ".zattrs").write_text(json.dumps(attributes))


def zarr_image(path, position):
    """Four frames, 30 minutes apart, with pixels of 500 nm."""
    axes = [{"name": "t", "type": "time", "unit": "minute"}]
    axes += [{"name": name, "type": "space", "unit": "nanometer"} for name in "yx"]
    scale = {"type": "scale", "scale": [30, 500, 500]}
    level = {"path": "0", "coordinateTransformations": [scale]}
    zarr_group(path, multiscales=[{"version": "0.4", "axes": axes, "datasets": [level]}])
    array = {"zarr_format": 2, "shape": [4, 32, 32], "chunks": [2, 32, 32], "dtype": "|u1"}
    array |= {"order": "C", "compressor": None, "filters": None, "fill_value": 0}
    (path / "0").mkdir()
    (path / "0/.zarray").write_text(json.dumps(array))
    for chunk in range(2):
        frames = [flat(grey(2 * chunk + t, position)) for t in range(2)]
        (path / f"0/{chunk}.0.0").write_bytes(np.stack(frames).tobytes())
