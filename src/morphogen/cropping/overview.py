"""A field's first and last frames, side by side, with a numbered box for each specimen."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from morphogen.cropping.images import sampled_quantile, shrunk
from morphogen.cropping.plan import FieldPlan
from morphogen.data.timelapse import Array, as_rgb

_PANEL = 1000  # The longer side of a frame in the picture,
_LEAST_BOX = 36  # unless boxes would be too small for their numbers;
_LARGEST_PANEL = 2400  # and then this at most.
_CAPTION = 30
_GAP = 8
_USUAL = (255, 214, 0)
_INCIDENT = (255, 70, 200)
_LEFT_OUT = (0, 210, 255)
_LEGEND = "Pink: see events.csv. Blue circles: see left-out.csv."


def save_overview(path: Path, plan: FieldPlan, places: Array, width: int) -> None:
    """`places` is (frames, specimens, 2), with NaN for what was not cut."""
    recording = plan.recording
    shown = np.flatnonzero(~np.isnan(places).all((1, 2)))
    ends = shown[[0, -1]] if len(shown) else _readable_ends(plan)
    longest = max(recording.shape[:2])
    zoom = min(max(_PANEL / longest, _LEAST_BOX / width), _LARGEST_PANEL / longest)
    size = (round(recording.shape[1] * zoom), round(recording.shape[0] * zoom))
    factor = 2 ** max(0, int(-np.log2(zoom)))
    frames = _as_bytes([shrunk(recording.frame(index), factor) for index in ends.tolist()])

    sheet = Image.new("RGB", (2 * size[0] + _GAP, size[1] + _CAPTION), "white")
    captions = ImageDraw.Draw(sheet)
    for side, (index, frame) in enumerate(zip(ends, frames, strict=True)):
        panel = Image.fromarray(as_rgb(frame[..., :3])).resize(size, Image.Resampling.BILINEAR)
        _draw_boxes(panel, plan, places[index] * zoom, width * zoom)
        caption = f"{recording.name}, {plan.time_text(index)}"
        if side:
            _draw_left_out(panel, plan, zoom)
            caption += f". {_LEGEND}" if plan.incidents or plan.left_out else ""
        left = side * (size[0] + _GAP)
        sheet.paste(panel, (left, _CAPTION))
        captions.text((left + 4, 5), caption, "black", ImageFont.load_default(17))
    sheet.save(path, compress_level=1)


def _readable_ends(plan: FieldPlan) -> Array:
    if plan.landmarks:
        return np.asarray(plan.landmarks.indices[[0, -1]])
    return np.array([0, len(plan.recording) - 1])


def _as_bytes(frames: list[Array]) -> list[Array]:
    """Deeper frames are stretched, each by itself: here it only matters what is where."""
    if frames[0].dtype == np.uint8:
        return frames
    stretched = []
    for frame in frames:
        low = sampled_quantile(frame, 0.001)
        high = sampled_quantile(frame, 0.9995)
        unit = (frame.astype(np.float32) - low) / (high - low or 1)
        stretched.append((unit.clip(0, 1) * 255).astype(np.uint8))
    return stretched


def _draw_boxes(panel: Image.Image, plan: FieldPlan, centres: Array, width: float) -> None:
    draw = ImageDraw.Draw(panel)
    font = ImageFont.load_default(int(np.clip(width / 4, 10, 24)))
    troubled = {incident.specimen for incident in plan.incidents}
    boxes = [
        (specimen, centre - width / 2, _INCIDENT if specimen in troubled else _USUAL)
        for specimen, centre in zip(plan.specimens, centres, strict=True)
        if not np.isnan(centre[0])
    ]
    for _, corner, colour in boxes:
        draw.rectangle([*corner, *(corner + width)], outline=colour, width=1 + (width > 100))
    for specimen, corner, colour in boxes:
        label = specimen.label.removeprefix(f"{plan.recording.name}_")
        place = tuple(np.maximum(corner, 0) + 0.1 * width)
        draw.text(place, label, colour, font, stroke_width=1, stroke_fill="black")


def _draw_left_out(panel: Image.Image, plan: FieldPlan, zoom: float) -> None:
    draw = ImageDraw.Draw(panel)
    for thing in plan.left_out:
        draw.circle((thing.x * zoom, thing.y * zoom), thing.width * zoom / 2 + 4, None, _LEFT_OUT)
