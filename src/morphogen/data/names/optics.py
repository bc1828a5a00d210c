"""Which columns are channels and focal planes."""

import re
from collections import defaultdict
from collections.abc import Sequence

from morphogen.data.formats.suffixes import without_suffix
from morphogen.data.names import vocabulary
from morphogen.data.names.clocks import Scale
from morphogen.data.names.columns import Column
from morphogen.data.names.likeness import Likeness
from morphogen.data.names.roles import Roles, UnclearNamesError, shown
from morphogen.data.names.vocabulary import Kind

_MOST_CHANNELS = 6  # Microscopes have no more, and plates have more wells.
_TRANSMITTED = re.compile(vocabulary.TRANSMITTED_LIGHT, re.IGNORECASE)
_COLOUR = re.compile(vocabulary.COLOURS, re.IGNORECASE)
_CHANNEL_WORD = re.compile(vocabulary.CHANNEL_WORDS, re.IGNORECASE)
_NAMES_A_PLACE = (Kind.POSITION, Kind.SPECIMEN)


def unlisted_channel_words(files: Sequence[str]) -> tuple[str, ...]:
    """Words that stand where otherwise equal names have a known channel, as H2B beside BF."""
    paths = [re.split("[_/]", without_suffix(file)) for file in files]
    known = {word for word in set().union(*paths) if _CHANNEL_WORD.fullmatch(word)}
    places = (
        {at for path in paths for at, word in enumerate(path) if word in known} if known else ()
    )
    found: set[str] = set()
    for at in places:
        beside: dict[tuple[str, ...], set[str]] = defaultdict(set)
        for path in paths:
            if at < len(path):
                beside[(*path[:at], "", *path[at + 1 :])].add(path[at])
        found.update(*(words - known for words in beside.values() if words & known))
    found = {word for word in found if re.search(r"[^\W\d]", word)}
    return tuple(sorted(found, key=len, reverse=True)) if len(found) < _MOST_CHANNELS else ()


def find_optics(roles: Roles) -> None:
    """Take the columns that may be channels or planes. `settle_channels` has the last word."""
    for column in roles.names.varying:
        if _is_specimens_colour(roles, column):
            continue
        if column.kind is Kind.PLANE or _is_signed_plane(column):
            roles.assign(column, roles.plane)
        elif (
            column.kind is Kind.CHANNEL or _is_laser_line(column) or _may_be_channel(roles, column)
        ):
            roles.assign(column, roles.channel)


def _is_specimens_colour(roles: Roles, column: Column) -> bool:
    """A colour that no moment has twice, as when a fruit goes from green to red."""
    if column.kind is not Kind.CHANNEL or any(c.scale is Scale.INSTANT for c in roles.clocks):
        return False
    others = [other for other in roles.names.varying if other is not column]
    are_colours = all(_COLOUR.fullmatch(field.value) for field in column.present)
    return are_colours and roles.names.determine(others, column)


def _is_signed_plane(column: Column) -> bool:
    if column.label != vocabulary.SIGNED_PLANE_LETTER or not column.is_complete:
        return False
    return bool(column.numbers.min() < 0 <= column.numbers.max())


def _is_laser_line(column: Column) -> bool:
    return column.is_number and set(column.numbers.tolist()) <= vocabulary.LASER_LINES


def _may_be_channel(roles: Roles, column: Column) -> bool:
    if column.label not in vocabulary.CHANNEL_LETTERS or not column.is_complete:
        return False
    before = roles.names.before(column)
    is_plate_column = before is not None and before.label == "r"
    return not is_plate_column and column.numbers.max() <= _MOST_CHANNELS


def settle_channels(roles: Roles, likeness: Likeness) -> None:
    """Keep the channels that show one specimen. The others name specimens, as strains do."""
    names = roles.names
    for column in list(roles.specimen):
        rides_along = any(names.determine([one], column) for one in roles.channel)
        if rides_along and column.kind not in _NAMES_A_PLACE:  # Such as its exposure time.
            roles.assign(column, roles.undecided)
    for role in (roles.plane, roles.channel):
        if all(names.determine(roles.specimen, column) for column in role):
            for column in list(role):
                roles.assign(column, roles.specimen)
    certain = [column for column in roles.channel if _is_certain(roles, column)]
    for column in list(roles.channel):
        if not (certain and names.determine(certain, column)):
            _settle(roles, column, likeness)


def _is_certain(roles: Roles, column: Column) -> bool:
    if column.kind is not Kind.CHANNEL:
        return _is_laser_line(column)
    words = {field.value.lower() for field in column.present}
    if any(map(_TRANSMITTED.fullmatch, words)):
        return True
    unlisted = {word.lower() for word in roles.names.dialect.channel_words}
    return not (words & unlisted or all(map(_COLOUR.fullmatch, words)))


def _settle(roles: Roles, column: Column, likeness: Likeness) -> None:
    verdict = _by_neighbours(roles, column) if column.is_number else None
    if verdict is None:
        # Neighbours in time, since each channel may have a timestamp of its own.
        others = [one for one in roles.track if one is not column]
        tracks = roles.names.groups(others, [*map(roles.values, roles.time), column.codes])
        pairs = [(before[-1], after[0]) for before, after in roles.seams(tracks, [column])[::2]]
        verdict = likeness.are_channels(pairs) if pairs else False
    if verdict is None:
        text = shown(roles, column)
        raise UnclearNamesError(
            f"whether {text} is a channel or a specimen",
            [("If it is a channel", roles), ("If not", roles.supposing(specimen=[column]))],
        )
    if not verdict:
        roles.assign(column, roles.specimen)


def _by_neighbours(roles: Roles, column: Column) -> bool | None:
    """Whether c1 or w1 is a channel, as far as the rest of the name tells."""
    others = [other for other in roles.names.columns if other is not column]
    if any(other.kind is Kind.CHANNEL and other.count > 1 for other in others):
        return False
    if column.numbers.min() == 0 and column.label == "c":
        return True
    before = roles.names.before(column)
    after_time = before is not None and before.kind is Kind.TIME and not before.in_folder
    if after_time or any(_is_from_a_microscope(other) for other in others):
        return True
    opens_a_name = before is None or before.key[0] != column.key[0]
    is_only_specimen = not roles.specimen and not column.in_folder
    if column.numbers.min() > 1 or (opens_a_name and column.label == "w" and is_only_specimen):
        return False
    return None


def _is_from_a_microscope(column: Column) -> bool:
    """Where the position or the plane has a field, the letter is left for the channel."""
    is_site = column.label == "s" or (column.may_be_well and column.label not in ("t", "d"))
    return is_site or column.kind in (Kind.POSITION, Kind.SPECIMEN, Kind.PLANE)
