"""Put files whose roles are known together into sequences of frames."""

import math
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from operator import attrgetter

from morphogen.data.formats.axes import chosen_channels
from morphogen.data.formats.reader import Moment, moment_in
from morphogen.data.layouts.catalogue import Stack
from morphogen.data.layouts.parts import shift_behind, stack_entries
from morphogen.data.layouts.plan import Entry, Plan, PlannedSequence, natural
from morphogen.data.options import ReadOptions, require_length
from morphogen.errors import MorphogenError, require

_USUALLY_PRESENT = 0.75  # A channel that was taken less often would cost too many frames.


@dataclass(slots=True)
class Sighting:
    """What a name, a pattern or a table's row says about one file."""

    file: str
    time: float = math.nan  # Of a single frame, or of a stack's start.
    step: float = math.nan
    channel: str = ""
    plane: str = ""
    stage: str = ""
    stack: Stack | None = None


@dataclass
class LeftOut:
    other_planes: list[str] = field(default_factory=list)
    other_channels: list[str] = field(default_factory=list)
    incomplete: list[str] = field(default_factory=list)


class Assembly:
    """Adds sequences to a plan. `finish` names what was left out of all of them."""

    def __init__(self, plan: Plan, options: ReadOptions) -> None:
        self.plan = plan
        self.options = options
        self.left_out = LeftOut()
        self.joined: dict[tuple[str, ...], None] = {}
        self.continued: list[str] = []

    def add(self, name: str, sightings: Sequence[Sighting], timed: bool) -> PlannedSequence:
        """`sightings` of stacks come in the order in which they follow each other."""
        sequence = PlannedSequence(name, timed=timed)
        by_channel = defaultdict(list)
        for sighting in sightings:
            by_channel[sighting.channel].append(sighting)
        tracks = {}
        for channel in natural(by_channel) if len(by_channel) > 1 else by_channel:
            planes = self._planes(by_channel[channel])
            tracks[channel] = [self._track(sequence, plane, timed) for plane in planes]
        layers = [tracks[channel] for channel in self._channels(name, tracks)]
        if len(tracks) == 1 and len(layers[0]) == 1:
            sequence.entries = layers[0][0]
        else:
            sequence.entries = self._joined(layers, len(tracks) > 1)
        require_length(f"The sequence {name}", len(sequence.entries))
        self.plan.sequences.append(sequence)
        return sequence

    def finish(self) -> None:
        note = self.plan.note
        left_out = self.left_out
        note("Other focal planes, left out; --plane chooses", natural(left_out.other_planes))
        note("Other channels, left out; --channel chooses", natural(left_out.other_channels))
        note("Frames that lack a channel or a plane, left out", left_out.incomplete)
        note("Files joined as the channels of one frame", [" + ".join(c) for c in self.joined])
        note("Files joined as the parts of one recording", self.continued)

    def _planes(self, sightings: list[Sighting]) -> list[list[Sighting]]:
        by_plane = defaultdict(list)
        for sighting in sightings:
            by_plane[sighting.plane].append(sighting)
        if len(by_plane) == 1:
            return [sightings]
        self.plan.had_planes = True
        chosen = _chosen_planes(list(by_plane), self.options, sightings[0].file)
        self.left_out.other_planes += [one.file for one in sightings if one.plane not in chosen]
        return [by_plane[plane] for plane in chosen]

    def _channels(self, name: str, tracks: dict[str, list[list[Entry]]]) -> list[str]:
        channels = list(tracks)
        if len(channels) == 1:
            return channels
        if not self.options.channel:
            least = _USUALLY_PRESENT * max(len(planes[0]) for planes in tracks.values())
            channels = [channel for channel in channels if len(tracks[channel][0]) >= least]
        where = f"The sequence {name} ({', '.join(channels)})"
        chosen = [channels[i] for i in chosen_channels(where, len(channels), self.options)]
        for channel in tracks.keys() - set(chosen):
            files = {entry.file for track in tracks[channel] for entry in track}
            self.left_out.other_channels += files
        if len(chosen) > 1:
            self.joined[tuple(channel or "unnamed" for channel in chosen)] = None
        return chosen

    def _track(
        self, sequence: PlannedSequence, sightings: list[Sighting], timed: bool
    ) -> list[Entry]:
        """The frames of one channel and plane."""
        stacks = [sighting.stack for sighting in sightings if sighting.stack]
        if not stacks:
            return [Entry(moment_in(s.file), s.file, s.time, s.step, s.stage) for s in sightings]
        require(
            len(stacks) == len(sightings),
            f"{self.plan.root / stacks[0].file} holds {len(stacks[0].header.frames)} frames, but "
            f"lies among the single frames of {sequence.name}. Move it, or give --axes.",
        )
        sequence.timed = all(stack.header.hours for stack in stacks)
        sequence.micrometres = stacks[0].header.micrometres
        entries: list[Entry] = []
        for sighting, stack in zip(sightings, stacks, strict=True):
            own = stack_entries(stack, sequence.timed, sighting.stage)
            pause = sighting.time - sightings[0].time if timed else math.nan
            shift_behind(own, entries, sequence.timed, pause)
            entries += own
            if stack.header.incomplete:
                self.left_out.incomplete.append(f"{stack.header.incomplete} of {sequence.name}")
        return entries

    def _joined(self, layers: list[list[list[Entry]]], has_channel_files: bool) -> list[Entry]:
        first = layers[0][0]
        partners = [[_by_partner(first, track) for track in planes] for planes in layers]
        entries = []
        used: set[int] = set()
        for at, entry in enumerate(first):
            found = [[track[at] for track in planes if at in track] for planes in partners]
            if all(found):
                pieces = tuple(tuple(one.moment.layers[0][0] for one in own) for own in found)
                moment = Moment(pieces, has_channel_files)
                entries.append(Entry(moment, entry.file, entry.time, entry.step, entry.stage))
                used.update(id(one) for own in found for one in own)
        every = (entry for planes in layers for track in planes for entry in track)
        unused = dict.fromkeys(entry.file for entry in every if id(entry) not in used)
        self.left_out.incomplete += unused
        return entries


def _chosen_planes(planes: list[str], options: ReadOptions, example: str) -> list[str]:
    """Planes named by their distance from focus are chosen by that, and others count from 0."""
    found = {plane: re.search(r"-?\d+", plane) for plane in planes}
    numbers = {plane: int(match[0]) if match else 0 for plane, match in found.items()}
    rising = sorted(natural(planes), key=numbers.__getitem__)
    if options.plane == "max":
        return rising
    is_signed = numbers[rising[0]] < 0
    choices = {str(numbers[plane] if is_signed else i): plane for i, plane in enumerate(rising)}
    if options.plane is None:
        return [choices["0"] if is_signed and "0" in choices else rising[(len(rising) - 1) // 2]]
    if str(options.plane) not in choices:
        raise MorphogenError(
            f"{example} is one of {len(planes)} focal planes. "
            f"--plane takes {', '.join(choices)} or max."
        )
    return [choices[str(options.plane)]]


def _by_partner(first: list[Entry], track: list[Entry]) -> dict[int, Entry]:
    """For each position in `first`, the entry of `track` that shows the same moment."""
    has_steps = not any(math.isnan(entry.step) for entry in (*first, *track))
    key = attrgetter("step" if has_steps else "time")
    if any(math.isnan(key(entry)) for entry in first):
        return dict(enumerate(track)) if len(track) == len(first) else {}
    # Channels are taken one after another, so their timestamps differ a little.
    moments = sorted(map(key, first))
    reach = min((b - a for a, b in pairwise(moments)), default=math.inf) / 2
    ordered = sorted(track, key=key)
    times = list(map(key, ordered))
    partners = {}
    for at, entry in enumerate(first):
        nearest = bisect_left(times, key(entry) - reach)
        if nearest < len(times) and abs(times[nearest] - key(entry)) <= reach:
            partners[at] = ordered[nearest]
    return partners
