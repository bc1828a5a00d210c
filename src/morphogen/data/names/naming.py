"""Name each sequence after the parts of its files' paths that stay the same."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from morphogen.data.names.columns import Column
from morphogen.data.names.fields import SEPARATORS, Field
from morphogen.data.names.roles import Roles
from morphogen.data.names.vocabulary import Kind

_MINOR_LABELS = ("po",)  # A well's only sub-position is no part of its name.


@dataclass(frozen=True)
class Title:
    """What is left of a path without its time, channel and plane."""

    folder: str
    short: str  # Of the file's name: what stands before the time, if anything does.
    full: str  # Also the later fields that tell specimens apart.


def title_of(roles: Roles, row: int) -> Title:
    names = roles.names
    timed = [
        one for clock in roles.clocks if {*clock.columns} & {*roles.time} for one in clock.columns
    ]
    removed = [*roles.time, *timed, *roles.channel, *roles.plane, *roles.undecided]
    removed += [column for column in names.columns if _is_minor(column)]
    in_folder = _fields([column for column in removed if column.in_folder], row)
    folders = "\0".join(_between(names.folders[row], in_folder)).split("/")
    folder = "/".join(filter(None, (_joined(one.split("\0")) for one in folders)))
    stem = names.stems[row]
    in_name = _fields([column for column in removed if not column.in_folder], row)
    if not in_name:
        return Title(folder, stem, stem)
    first_time = _fields([column for column in roles.time if not column.in_folder], row)[:1]
    cut = first_time[0].start if first_time else len(stem)
    head = _joined(_between(stem[:cut], [field for field in in_name if field.start < cut]))
    if first_time and first_time[0].kind in (Kind.NUMBER, Kind.SPECIMEN, Kind.COUNTER):
        head = _with_label(stem, head, first_time[0])
    later = _fields([column for column in roles.specimen if not column.in_folder], row)
    tail = [stem[field.start : field.end] for field in later if field.start > cut]
    full = _joined([head, *tail])
    return Title(folder, head or full, full)


def _is_minor(column: Column) -> bool:
    return column.count == 1 and (column.label in _MINOR_LABELS or column.kind is Kind.SETTING)


def _with_label(stem: str, head: str, time: Field) -> str:
    """The frames apple1 and apple2 are those of apple."""
    if len(time.label) < 2 or not stem.lstrip(SEPARATORS).startswith(head):
        return head
    return stem[: time.start + len(time.label)].strip(SEPARATORS)


def _fields(columns: Sequence[Column], row: int) -> list[Field]:
    found = {column.fields[row] for column in columns}
    return sorted((field for field in found if field), key=lambda field: field.start)


def _between(text: str, fields: Sequence[Field]) -> list[str]:
    starts = [0, *(field.end for field in fields)]
    ends = [*(field.start for field in fields), len(text)]
    return [text[start:end] for start, end in zip(starts, ends, strict=True)]


def _joined(pieces: Sequence[str]) -> str:
    if len(pieces) == 1 and pieces[0].endswith((")", "]")):
        return pieces[0]
    return "_".join(filter(None, (piece.strip(SEPARATORS) for piece in pieces)))


def sequence_names(titles: Sequence[Title], root_name: str) -> list[str]:
    """The shortest of folder, file name and both that tells the sequences apart."""
    by_folder = defaultdict(list)
    for title in titles:
        by_folder[title.folder].append(title)
    shorts = {folder: {one.short for one in inside} for folder, inside in by_folder.items()}
    names = []
    for title in titles:
        together = len(by_folder[title.folder])
        own = title.short if len(shorts[title.folder]) == together else title.full
        if together == 1 and title.folder:
            names.append(title.folder)
        elif len(by_folder) == 1 or not title.folder:
            names.append(own or root_name)
        else:
            names.append(f"{title.folder}/{own}".rstrip("/"))
    return names
