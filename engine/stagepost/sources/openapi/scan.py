"""One pass over an endpoint: gathers its pages into batches, lands them, and judges whether it saw everything."""

import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa

from stagepost.core.errors import ContractError, StagepostError, StoppedError
from stagepost.core.names import digest, suggestion
from stagepost.core.threads import ahead
from stagepost.sources.base import Ending, Read, Sink
from stagepost.sources.openapi.client import Client
from stagepost.sources.openapi.pages import Bookmark, CircleError, Endpoint, Page, Pages
from stagepost.sources.openapi.resume import Unfinished, latest
from stagepost.sources.openapi.transport import RefusedError
from stagepost.sources.unpack.catalogue import Catalogue
from stagepost.sources.unpack.shape import Node, snake_case
from stagepost.sources.unpack.unpacker import Unpacker, content_hashes

LOG_SECONDS = 30
UNPACKED_AT_ONCE = 8 << 20
"""Bytes of JSON. Each batch takes Python's lock many times from the thread that fetches."""
_LOG = logging.getLogger(__name__)


@dataclass(frozen=True)
class Described:
    endpoint: Endpoint
    root: Node
    key: tuple[str, ...]
    key_fields: tuple[str, ...]
    first: Page | None = None
    """Where the shape had to come from the data: the page that gave it."""


class Scan:
    def __init__(self, client: Client, described: Described, request: Read, sink: Sink) -> None:
        self.described, self.request, self.sink = described, request, sink
        memory = request.memory or {}
        endpoint, self.options = described.endpoint, described.endpoint.options
        self.began = self._logged = time.time()
        public = sorted(endpoint.query.items() - endpoint.private.items())
        self.filter = digest(repr((endpoint.url, public, request.cursor)))
        self.unpacker = Unpacker(
            Catalogue(endpoint.name, described.root, described.key, self.options, memory.get("shape"))
        )
        self.is_reshaped = self.unpacker.catalogue.is_reshaped or bool(memory.get("reshaped"))
        # A rejected item is to be tried again, and the cursor has passed it.
        reads_all = request.full or request.has_rejects or self.is_reshaped or memory.get("filter") != self.filter
        self.since: str | None = memory.get("since") if self.options.cursor_param and not reads_all else None
        if self.options.cursor_param and self.since is not None:
            endpoint = replace(endpoint, query={**endpoint.query, self.options.cursor_param: (self.since,)})
        self.newest = self.since
        self.asked = digest(
            repr((self.filter, self.since, self.options.paging, self.options.page_size, self.options.limit))
        )
        self.resumed = None if request.full else Unfinished.from_data(memory.get("resume"), self.asked, self.began)
        self.pages = Pages(client, endpoint, described.key_fields, request.stop)
        self.bookmark: Bookmark | None = None
        self.failure: StagepostError | None = None
        self.totals: list[int] = []
        self.page_count = self.fetched = self.landed = self.repeats = 0
        self.cut_short = self._abandoned = False
        self._hashes: set[str] = set()

    def run(self) -> Ending:
        with closing(self.pages), closing(self.unpacker.parser):
            # Fetching, hashing and unpacking each have a thread.
            batches = ahead(self._batches(self._start()))
            hashed = ahead((items, content_hashes(items)) for items in map(pa.concat_arrays, batches))
            with closing(batches), closing(hashed):
                try:
                    for items, hashes in hashed:
                        self._land(items, hashes)
                finally:
                    self._abandoned = True
        return self._ending()

    def _start(self) -> Page:
        """A failure here leaves nothing to keep, so it is raised."""
        if self.resumed:
            try:
                return self.pages.at(self.resumed.bookmark)
            except RefusedError as error:
                if error.status in (401, 403):
                    raise
                _LOG.info("The scan starts again, as it can't be resumed: %s", error)
                self.resumed = None
        return self.described.first if self.described.first and self.since is None else self.pages.first()

    def _batches(self, first: Page) -> Iterator[list[pa.Array]]:
        held: list[pa.Array] = []
        rows = size = 0
        for items in self._items(first):
            for start in range(0, len(items), self.request.chunksize):
                part = items.slice(start, self.request.chunksize)
                if held and (size >= UNPACKED_AT_ONCE or rows + len(part) > self.request.chunksize):
                    yield held
                    held, rows, size = [], 0, 0
                held.append(part)
                rows, size = rows + len(part), size + part.nbytes
        if held:
            yield held

    def _items(self, first: Page) -> Iterator[pa.Array]:
        """Each page's items, until the list, the limit or the server gives out."""
        limit = self.options.limit
        self.fetched = self.resumed.items if self.resumed else 0
        try:
            for page in self.pages.starting_with(first):
                items = page.items[: limit - self.fetched] if limit else page.items
                self.bookmark, self.page_count, self.fetched = page.next, self.page_count + 1, self.fetched + len(items)
                if page.total is not None:
                    self.totals.append(page.total)
                elif len(items):
                    self.totals.clear()
                self._show_progress()
                yield items
                if self._abandoned:
                    return
                if limit and self.fetched >= limit:
                    self.cut_short = True
                    return
        except StagepostError as error:
            self.failure = error

    def _show_progress(self) -> None:
        total = min(filter(None, (*self.totals[-1:], self.options.limit)), default=None)
        earlier = self.resumed.items if self.resumed else 0
        detail = f"page {self.page_count:,}, {self.fetched:,} items"
        if total and self.fetched > earlier:
            left = (time.time() - self.began) / (self.fetched - earlier) * max(total - self.fetched, 0)
            detail += f" of {total:,} ({min(self.fetched / total, 1):.0%}), {int(left) // 60}:{int(left) % 60:02} left"
        self.sink.expect(total and total - earlier, detail)
        if time.time() - self._logged >= LOG_SECONDS:
            self._logged = time.time()
            _LOG.info("%s: %s", self.described.endpoint.name, detail)

    def _land(self, items: pa.Array, hashes: pa.Array) -> None:
        if not self.unpacker.catalogue.by_content:
            items, hashes = self._without_repeats(items, hashes)
        if len(items):
            rows, children = self.unpacker.unpack(items, hashes)
            self._advance_cursor(rows)
            self.sink.land(rows, children)
            self.landed += len(items)

    def _without_repeats(self, items: pa.Array, hashes: pa.Array) -> tuple[pa.Array, pa.Array]:
        """An edit that reorders the list shows an item twice. It is one item, not a duplicate key."""
        places = dict(zip(hashes.to_pylist(), range(len(items)), strict=True))
        fresh = places.keys() - self._hashes
        self._hashes |= fresh
        if len(fresh) == len(items):
            return items, hashes
        self.repeats += len(items) - len(fresh)
        kept = pa.array(sorted(map(places.__getitem__, fresh)), pa.int64())
        return items.take(kept), hashes.take(kept)

    def _advance_cursor(self, rows: pa.Table) -> None:
        if self.options.cursor_param and self.request.cursor:
            names: Sequence[str] = [column.name for column in self.unpacker.catalogue.items.columns.values()]
            name = self.request.cursor if self.request.cursor in names else snake_case(self.request.cursor)
            if name not in names:
                raise ContractError(
                    f"The items have no field '{self.request.cursor}' for a cursor.{suggestion(name, names)}"
                )
            if name in rows.column_names:
                values = pa.concat_arrays(
                    [rows[name].combine_chunks().cast(pa.string()), pa.array([self.newest], pa.string())]
                )
                self.newest = latest(self.unpacker.parser, values, self.began) or self.newest

    def _ending(self) -> Ending:
        count = self.landed + (self.resumed.items if self.resumed else 0)
        error, resume = self._error(count), None
        if self.failure and self.bookmark and not isinstance(self.failure, CircleError):
            resume = Unfinished(
                self.asked, self.resumed.began if self.resumed else self.began, count, self.bookmark
            ).to_data()
        doubts = self._doubts()
        catalogue = self.unpacker.catalogue
        catalogue.settle()
        memory: dict[str, Any] = {"shape": catalogue.memory, "resume": resume, "filter": self.filter}
        complete = not (error or doubts or self.since is not None)
        if self.is_reshaped and not complete:
            memory["reshaped"] = True
        return Ending(
            complete=complete,
            is_reshaped=self.is_reshaped,
            error=error,
            memory=memory | {"since": self.since if error or doubts else self.newest},
            table=catalogue.source_table(self.described.endpoint.operation.path),
            notes=(*self.unpacker.notes, *doubts),
            counters={"pages": self.page_count, "tables": len(catalogue.tables)},
        )

    def _error(self, count: int) -> str | None:
        if isinstance(self.failure, StoppedError | CircleError):
            return f"{self.failure} The {count:,} items read so far are kept."
        if self.failure:
            return f"{self.failure} The {count:,} items read so far are kept, and the same command resumes after them."
        if self.totals and count < self.totals[-1] and not self.cut_short:
            return (
                f"The scan is incomplete: it found {count:,} items, and the server reports {self.totals[-1]:,}. "
                "If the list was being edited, run it again; if that total is wrong, set paging: {total: none}."
            )
        return None

    def _doubts(self) -> list[str]:
        """Why an item that was not met may still exist."""
        doubts = {
            f"It stopped at the limit of {self.options.limit or 0:,} items": self.cut_short,
            "It resumed an earlier scan": self.resumed is not None,
            "The scan may be incomplete, as the server's total changed during it": len(set(self.totals)) > 1,
            f"The scan may be incomplete, as {self.repeats:,} items came twice": self.repeats > 0,
        }
        return [f"{doubt}, so no item is taken to have vanished." for doubt, holds in doubts.items() if holds]
