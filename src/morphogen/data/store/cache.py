"""Raw folders are decoded once into the cache.

data/<source>/<state of its media>/findings-*.json   what planning saw in the files
                                   frames-*/         stores, which never change
                                   index-*/          annotations, for one set of options
"""

import logging
import os
import tempfile
from contextlib import suppress
from pathlib import Path

from morphogen.data.layouts.inspector import Findings
from morphogen.data.options import ReadOptions
from morphogen.data.raw import RawData, Stored
from morphogen.data.store import eviction
from morphogen.data.store.building import CONTENTS, Contents, build_store, scale_key, store_key
from morphogen.data.store.frame_file import map_frames
from morphogen.data.store.prepared import INDEX, PreparedManifest, open_store
from morphogen.data.store.records import DAMAGE, read_record, write_record
from morphogen.data.timelapse import Pixels, digest
from morphogen.errors import MorphogenError
from morphogen.storage import cache_folder, patiently

log = logging.getLogger(__name__)


def through_cache(
    raw: RawData, size: int, scale: Pixels | None, lender: Path | None = None
) -> Stored:
    """Open raw data, decoding only what the cache lacks.

    `lender` is a prepared folder of the same files at the same size, whose frames need no decoding.
    """
    try:
        return _CacheEntry(raw, size, scale, lender).open()
    except FileNotFoundError:  # The cache was deleted while it was being written.
        return _CacheEntry(raw, size, scale, lender).open()


class _CacheEntry:
    def __init__(self, raw: RawData, size: int, scale: Pixels | None, lender: Path | None) -> None:
        self.raw = raw
        self.size = size
        self.scale = scale or raw.own_scale
        self.lender = lender
        self.source_folder = cache_folder() / "data" / f"source-{digest(str(raw.path.resolve()))}"
        self.folder = self.source_folder / raw.media_signature
        self.choices = digest(_pixel_choices(raw.options))
        key = digest((size, raw.stored_options, scale_key(self.scale)))
        self.index_folder = self.folder / f"index-{key}"

    def open(self) -> Stored:
        self.source_folder.parent.mkdir(parents=True, exist_ok=True)
        with eviction.lock_of(self.source_folder):
            with suppress(MorphogenError):  # There is none yet, or a damaged one.
                manifest = PreparedManifest.read(self.index_folder)
                if self.raw.is_as_in(manifest.source):
                    return self._opened(manifest)
            stored = self._opened(self._rebuild())
            self._clear_old()
        eviction.evict(self.source_folder.parent, self.source_folder)
        return stored

    def _store_prefix(self, outside_signature: str) -> str:
        return f"frames-{digest((self.size, self.choices, outside_signature))[:12]}-"

    def _store_folder(self, manifest: PreparedManifest) -> Path:
        prefix = self._store_prefix(self.raw.outside_signature(manifest.source.outside_files))
        return self.folder / (prefix + manifest.store_key)

    def _opened(self, manifest: PreparedManifest) -> Stored:
        store_folder = self._store_folder(manifest)
        index, frames = open_store(self.index_folder, store_folder, manifest)
        with suppress(OSError):
            for used in (store_folder, self.index_folder, self.source_folder):
                os.utime(used)
        return Stored(manifest, index, frames, store_folder)

    def _rebuild(self) -> PreparedManifest:
        self.index_folder.mkdir(parents=True, exist_ok=True)
        (self.source_folder / eviction.SOURCE_NOTE).write_bytes(
            os.fsencode(self.raw.path.resolve())
        )
        findings_file = self.folder / f"findings-{self.choices}.json"
        findings = Findings()
        with suppress(*DAMAGE):
            findings = read_record(findings_file, Findings)
        seen_before = len(findings)
        with self.raw.planned(findings) as (plan, reader):
            if len(findings) > seen_before and not plan.outside_files:
                write_record(findings_file, findings)
            prefix = self._store_prefix(self.raw.outside_signature(map(str, plan.outside_files)))
            folder = self.folder / (prefix + store_key(plan, self.scale))
            contents = _contents_of(folder)
            if contents is None:
                siblings = sorted(self.folder.glob(f"{prefix}*"), key=os.path.getmtime)
                earlier = siblings[-1] if siblings else self.lender
                if not earlier:
                    log.info("Reading %s", self.raw.path)
                with tempfile.TemporaryDirectory(prefix=".new-", dir=self.folder) as scratch:
                    new = Path(scratch, "frames")
                    new.mkdir()
                    contents = build_store(plan, new, self.size, reader, self.scale, earlier)
                    eviction.remove(folder)
                    patiently(os.replace, new, folder)
        manifest, index = self.raw.described(plan, contents, self.size)
        write_record(self.index_folder / INDEX, index)
        manifest.write(self.index_folder)
        return manifest

    def _clear_old(self) -> None:
        states = [path for path in self.source_folder.glob("*/") if path != self.folder]
        eviction.keep_latest([*states, *self.folder.glob(".*")], 0)
        for kind in ("frames", "index", "findings"):
            eviction.keep_latest(self.folder.glob(f"{kind}-*"))


def _pixel_choices(options: ReadOptions) -> object:
    return options.axes, str(options.plane), list(options.channel)


def _contents_of(folder: Path) -> Contents | None:
    try:
        map_frames(folder)
        return read_record(folder / CONTENTS, Contents)
    except DAMAGE:
        return None
