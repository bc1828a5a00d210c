"""What `crop` wrote."""

import io
from collections.abc import Iterator
from functools import partial

from PIL import Image

from morphogen.cropping.output import Cropped
from morphogen.data.summary import shortened
from morphogen.report.displays.display import Display, Row, counted, display, flat
from morphogen.report.pages import data_url

_OVERVIEW_SIZE = (720, 540)


@display.register
def _cropped(cropped: Cropped) -> Display:
    fields = counted(len({crop.field for crop in cropped.crops}), "field")
    return Display(
        f"Cropped {counted(len(cropped.crops), 'sequence')} from {fields}, in {cropped.folder}",
        list(map(shortened, cropped.notes)),
        plot=partial(_overview, cropped),
        tables={
            "sequences": partial(_sequences, cropped),
            "places": partial(_places, cropped),
            "events": lambda: map(flat, cropped.events),
        },
    )


def _overview(cropped: Cropped) -> str:
    if not (cropped.overviews and cropped.overviews[0].is_file()):
        return ""
    buffer = io.BytesIO()
    with Image.open(cropped.overviews[0]) as picture:
        picture.thumbnail(_OVERVIEW_SIZE)
        picture.save(buffer, "PNG")
    return data_url(buffer.getvalue())


def _sequences(cropped: Cropped) -> Iterator[Row]:
    for crop in cropped.crops:
        yield {
            "sequence": crop.name,
            "field": crop.field,
            "file": crop.file,
            "frames": len(crop.times),
            "first": crop.times[0],
            "last": crop.times[-1],
        }


def _places(cropped: Cropped) -> Iterator[Row]:
    for crop in cropped.crops:
        for time, (x, y) in zip(crop.times, crop.centres, strict=True):
            place = {"time": time, "x": x, "y": y, "width": cropped.width}
            yield {"sequence": crop.name, "field": crop.field, **place}
