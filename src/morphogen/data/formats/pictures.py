"""JPEG, PNG, GIF and whatever else Pillow opens."""

import math
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import simplejpeg
from PIL import ExifTags, Image, ImageFile, ImageOps

from morphogen.data.formats.series import Blocks, Index, Series
from morphogen.data.options import MAX_PIXELS, require_frame_size
from morphogen.data.timelapse import Array
from morphogen.errors import MorphogenError, require

# Decoding JPEG at a reduced size aliases, unless this much is left for the real resize.
_DRAFT_MARGIN = 1.5
_START_OF_SCAN = b"\xff\xda"


def read_picture(path: Path, size: int | None) -> Array:
    """One picture as (Y, X, C). A JPEG that is meant for `size` may come smaller than it is."""
    if path.suffix.lower() in (".jpg", ".jpeg"):
        values = _plain_jpeg(path, size)
        if values is not None:
            return values
    with _opened(path) as image:
        if image.format == "PNG" and ";16" in str(image.tile[0].args):
            import imagecodecs  # Pillow would cut 16-bit colour to 8 bits.

            deep = np.atleast_3d(imagecodecs.png_decode(path.read_bytes()))
            return deep[..., : 3 if deep.shape[-1] > 2 else 1]
        if image.format not in ("JPEG", "MPO"):
            require(
                not getattr(image, "is_animated", False),
                f"{path} is an animation, but lies among single frames. Move it, or convert it.",
            )
        elif size:
            scale = _DRAFT_MARGIN * size / max(image.size)
            image.draft(None, (math.ceil(image.width * scale), math.ceil(image.height * scale)))
        return _as_displayed(image)


def open_animation(path: Path, closing: ExitStack) -> list[Series]:
    """The frames of a GIF, or the pages of a TIFF whose values are not what it shows."""
    image = closing.enter_context(_opened(path))

    def read(index: Index) -> Array:
        image.seek(index[0])
        return _as_displayed(image)

    shape = (getattr(image, "n_frames", 1), image.height, image.width, 3)
    return [Series(Blocks(shape, 1, read), "TYXS", is_movie=True)]


def taken_at(path: Path) -> float | None:
    """When a photo was taken, in hours since 1970, if its EXIF says."""
    with _opened(path) as image:
        if "exif" not in image.info:  # Looking further would decode a PNG.
            return None
        tags = image.getexif().get_ifd(ExifTags.IFD.Exif)
    return exif_hours(
        tags.get(ExifTags.Base.DateTimeOriginal),
        tags.get(ExifTags.Base.SubsecTimeOriginal),
        tags.get(ExifTags.Base.OffsetTimeOriginal),
    )


def exif_hours(stamp: object, fraction: object, zone: object) -> float | None:
    try:
        moment = datetime.fromisoformat(str(stamp).strip("\0 ").replace(":", "-", 2))
    except ValueError:
        return None  # A camera without a set clock writes blanks or zeros.
    try:
        moment = datetime.fromisoformat(f"{moment.isoformat()}{zone}")
    except ValueError:
        moment = moment.replace(tzinfo=UTC)
    digits = str(fraction).strip("\0 ")
    seconds = float(f"0.{digits}") if digits.isdecimal() else 0
    return (moment.timestamp() + seconds) / 3600


def _plain_jpeg(path: Path, size: int | None) -> Array | None:
    """Most frames are such files, and Pillow's header parser would take a fifth of their time."""
    with open(path, "rb", buffering=0) as file:
        content = file.read()
    if b"Exif\0\0" in content[: content.find(_START_OF_SCAN)]:
        return None
    try:
        height, width, space, _ = simplejpeg.decode_jpeg_header(content)
        require_frame_size(path, height, width)
        room = max(height, width) / (_DRAFT_MARGIN * size) if size else 1
        shrink = next((factor for factor in (8, 4, 2) if room >= factor), 1)
        least = {"min_height": height // shrink, "min_width": width // shrink}
        return simplejpeg.decode_jpeg(content, "GRAY" if space == "Gray" else "RGB", **least)
    except (ValueError, KeyError):
        return None  # It is strict about harmless oddities. Pillow tells those from damage.


def _opened(path: Path) -> ImageFile.ImageFile:
    try:
        image = Image.open(path)
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise MorphogenError(f"{path} has over {MAX_PIXELS:,} pixels, the limit.") from error
    try:
        require_frame_size(path, image.height, image.width)
    except MorphogenError:
        image.close()
        raise
    return image


def _as_displayed(image: Image.Image) -> Array:
    """Upright and opaque."""
    if image.getexif().get(ExifTags.Base.Orientation, 1) != 1:
        image = ImageOps.exif_transpose(image)
    if image.mode.startswith(("I", "F")):
        return np.asarray(image)[..., None]
    if image.has_transparency_data:
        image = image.convert("RGBA")
        lowest, highest = image.getchannel("A").getextrema()
        if lowest != highest:  # Some cameras fill an unused alpha channel with zeros.
            image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image)
    if image.mode not in ("L", "RGB"):
        image = image.convert("RGB")
    return np.atleast_3d(np.asarray(image))
