"""A raw source: its files as they are now, and how to plan and describe them."""

import json
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from morphogen.data.annotations.finding import own_table, usual_tables
from morphogen.data.formats.files import OpenFiles
from morphogen.data.formats.reader import Reader
from morphogen.data.layouts import nantes
from morphogen.data.layouts.inspector import Findings, Inspector
from morphogen.data.layouts.plan import Plan
from morphogen.data.layouts.scan import scan, signature_of
from morphogen.data.options import ReadOptions
from morphogen.data.planning import make_plan
from morphogen.data.store.building import Contents
from morphogen.data.store.index import Index, add_checks, as_dataset, index_of, take_in_decoding
from morphogen.data.store.prepared import PreparedManifest, SourceState
from morphogen.data.tables import SUFFIXES
from morphogen.data.timelapse import Array, Dataset, Pixels, Source, digest
from morphogen.errors import require
from morphogen.storage import Manifest, kind_of, read_manifest

GENERATED = "generated dataset"
CROPPED = "cropped dataset"
PREVIEWS = ("contact-sheet.png", "preview.gif")
# Raise this when the same files would be read differently, so that caches are rebuilt.
READER_VERSION = 2


@dataclass(frozen=True, kw_only=True)
class _GeneratedFrames(Manifest):
    """The part of generated data's manifest that reading needs."""

    kind = GENERATED

    pixels: Pixels
    stage_names: list[str]


@dataclass(frozen=True)
class Stored:
    """Frames on disk, with all that describes them."""

    manifest: PreparedManifest
    index: Index
    frames: Array
    folder: Path

    def dataset(self, keep_excluded: bool = False) -> Dataset:
        manifest = self.manifest
        return replace(
            as_dataset(self.index, self.frames, manifest.pixels, keep_excluded),
            content_digest=manifest.content_digest,
            origin=manifest.origin,
            folder=self.folder,
            source=Source(Path(manifest.source.path), manifest.source.read_options),
        )


def stored_options(options: ReadOptions) -> dict[str, Any]:
    """As JSON holds them. Choosing a split changes no reading, but choosing its file does."""
    table = options.table and str(Path(options.table).resolve())
    fold = options.split if options.split and ":" in options.split else None
    return dict(json.loads(json.dumps(asdict(replace(options, table=table, split=fold)))))


class RawData:
    """Raises MorphogenError if `path` is missing, cannot be listed, or is no raw DATA."""

    def __init__(self, path: Path, options: ReadOptions) -> None:
        self.path = path
        self.options = options
        self.stored_options = stored_options(options)
        self.kind = kind_of(path)
        require(
            self.kind != PreparedManifest.kind,
            f"{path} is already prepared. Give the folder it was made from.",
        )
        require(
            self.kind in (None, GENERATED, CROPPED), f"{path} holds a {self.kind}, not time-lapses."
        )
        self.generated = _GeneratedFrames.read(path) if self.kind == GENERATED else None
        self.own_scale = self.generated.pixels if self.generated else None
        self.listing = scan(nantes.root_of(path))
        if self.kind:
            self._hide_own_reports()
        self.media_signature = digest((READER_VERSION, self.listing.signature))
        self.annotation_signature = self._sign_annotations()

    def _hide_own_reports(self) -> None:
        """Morphogen's own output has pictures and tables beside its sequences."""
        listing = self.listing
        reports = ("overview/", "overview.", *PREVIEWS)
        listing.media = [file for file in listing.media if not file.startswith(reports)]
        listing.others = [path.name for path in usual_tables(self.path, listing.others).values()]

    def _sign_annotations(self) -> str:
        listing = self.listing
        tables = [listing.root / f for f in listing.others if f.lower().endswith(SUFFIXES)]
        if self.options.table:
            tables.append(own_table(Path(self.options.table)))
        return digest((signature_of(tables), listing.others, listing.closed_folders))

    @staticmethod
    def outside_signature(files: Iterable[str]) -> str:
        return signature_of(map(Path, set(files)))

    def has_media_of(self, state: SourceState) -> bool:
        """Whether the files that pixels come from are as they were."""
        return state.media == self._media_state(state.outside_files)

    def is_as_in(self, state: SourceState) -> bool:
        return self.has_media_of(state) and state.annotations == self.annotation_signature

    def _media_state(self, outside_files: Iterable[str]) -> str:
        return digest((self.media_signature, self.outside_signature(outside_files)))

    def reader(self) -> Reader:
        options = self.options
        if self.own_scale and self.own_scale.channels == 2 and not options.channel:
            options = replace(options, channel=(0, 1))  # Pictures hold them as red and green.
        return Reader(OpenFiles(self.listing.root, options))

    def plan(self, reader: Reader, findings: Findings) -> Plan:
        plan = make_plan(self.listing, self.options, Inspector(reader, findings))
        stages = {entry.stage for sequence in plan.sequences for entry in sequence.entries}
        if self.generated and stages <= {"", *self.generated.stage_names}:
            plan.stage_order = self.generated.stage_names
        return plan

    @contextmanager
    def planned(self, findings: Findings) -> Iterator[tuple[Plan, Reader]]:
        """The plan, and a reader for its frames whose files are closed at the end."""
        with closing(self.reader()) as reader:
            yield self.plan(reader, findings), reader

    def described(
        self, plan: Plan, contents: Contents, size: int
    ) -> tuple[PreparedManifest, Index]:
        """The manifest and index for the plan's store."""
        has_own_groups = bool(plan.tables or self.options.pattern) and not self.kind
        groups = [sequence.facts.group for sequence in plan.sequences]
        take_in_decoding(plan, contents, size, is_synthetic=self.generated is not None)
        index = index_of(plan, self.options.stage_order)
        add_checks(index, groups if has_own_groups else [])
        outside_files = sorted(set(map(str, plan.outside_files)))
        state = SourceState(
            path=str(self.path.resolve()),
            options=self.stored_options,
            reader_version=READER_VERSION,
            media=self._media_state(outside_files),
            annotations=self.annotation_signature,
            tables=[str(path.resolve()) for path in plan.tables],
            outside_files=outside_files,
        )
        manifest = PreparedManifest(
            size=size,
            pixels=contents.pixels,
            content_digest=contents.digest,
            store_key=contents.key,
            source=state,
            origin=read_manifest(self.path, GENERATED) if self.generated else None,
        )
        return manifest, index
