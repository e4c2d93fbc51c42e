"""Fetches an endpoint's pages in order, and notices a server that goes round in circles."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from threading import Event
from typing import Any

import pyarrow as pa
from requests.utils import parse_header_links

from stagepost.contract.api import SECRET_NAME, EndpointOptions
from stagepost.core.errors import ContractError, StagepostError
from stagepost.core.names import digest
from stagepost.sources.openapi import vocabulary
from stagepost.sources.openapi.client import Client, Query, joined, with_query
from stagepost.sources.openapi.description import Operation
from stagepost.sources.openapi.paging import Envelope, Paging, Position, first_query
from stagepost.sources.openapi.spec_file import as_object, as_text
from stagepost.sources.openapi.transport import RefusedError, Reply, shown
from stagepost.sources.unpack import document
from stagepost.sources.unpack.document import Keys
from stagepost.sources.unpack.parser import Parser

MAX_EMPTY_PAGES = 1_000
_NO_ITEMS = pa.array([], pa.string())


@dataclass(frozen=True)
class Endpoint:
    name: str
    url: str
    operation: Operation
    options: EndpointOptions
    query: Query

    @property
    def private(self) -> Query:
        return {name: values for name, values in self.query.items() if SECRET_NAME.search(name)}


@dataclass(frozen=True)
class Bookmark:
    """All that is needed to fetch the next page, in this run or a later one."""

    paging: Paging
    items: Keys | None
    envelope: Any
    """The names of the first reply's other fields."""
    position: Position = None
    fetched: int = 0


@dataclass(frozen=True)
class Page:
    items: pa.Array
    total: int | None
    next: Bookmark | None
    """None after the last page."""


class Pages:
    def __init__(self, client: Client, endpoint: Endpoint, key_fields: Sequence[str], stop: Event) -> None:
        self.client, self.endpoint, self.key_fields, self.stop = client, endpoint, key_fields, stop
        self._parser = Parser()

    def close(self) -> None:
        self._parser.close()

    def first(self) -> Page:
        endpoint, options = self.endpoint, self.endpoint.options
        paging = Paging.planned(
            options.paging, endpoint.operation, min(options.page_size, options.limit or options.page_size)
        )
        reply = self._get(with_query(endpoint.url, {**endpoint.query, **first_query(paging, endpoint.operation)}))
        if reply.status == 204:
            return Page(_NO_ITEMS, None, None)
        try:
            data = _prepared(reply)
            content = document.parse(data)
            keys = self._items_place(content)
            start = Bookmark(paging, keys, _outline(content, keys or ()))
            items, envelope = self._opened(reply, data, start)
            if keys is None:
                return Page(items, None, None)
            paging = paging.settled(options.paging, endpoint.operation, envelope, len(items))
        except ContractError:
            raise
        except StagepostError as error:
            raise self._unreadable(reply, error) from None
        return self._page(reply, items, envelope, replace(start, paging=paging))

    def at(self, mark: Bookmark) -> Page:
        paging, endpoint = mark.paging, self.endpoint
        is_link = paging.style == "link"
        reply = self._get(
            str(mark.position)
            if is_link
            else with_query(endpoint.url, {**endpoint.query, **paging.query(mark.position)})
        )
        if reply.status == 204:
            return Page(_NO_ITEMS, None, None)
        try:
            items, envelope = self._opened(reply, _prepared(reply), mark)
        except StagepostError as error:
            raise self._unreadable(reply, error) from None
        return self._page(reply, items, envelope, mark)

    def starting_with(self, page: Page) -> Iterator[Page]:
        """That page and those that follow it."""
        seen, asked, empty = {self._signature(page)}, set(), 0
        yield page
        while mark := page.next:
            if mark.position in asked and not len(page.items):
                return  # Some servers end a list with an empty page that points at itself.
            if mark.position in asked or empty >= MAX_EMPTY_PAGES:
                raise self._circle(mark)
            asked.add(mark.position)
            # A count that equals the first page's length may be that length or the total. One more request tells.
            is_probe = page.total is not None and mark.fetched >= page.total and mark.paging.style in ("offset", "page")
            try:
                following = self.at(mark)
            except RefusedError as error:
                past_the_end = mark.paging.style == "page" and error.status == 404 and page.total is None
                if past_the_end or (is_probe and error.status in (400, 404, 416, 422)):
                    return
                raise
            signature = self._signature(following)
            repeats = len(following.items) and signature in seen
            if is_probe and (repeats or not len(following.items)):
                return
            if repeats and (mark.paging.style, mark.paging.first_page, mark.position) == ("page", None, 1):
                page = replace(page, next=replace(mark, paging=replace(mark.paging, first_page=1), position=2))
                if not following.next:
                    return
                continue
            if repeats:
                raise self._circle(mark)
            page = following
            if is_probe and page.total == len(page.items):
                onward = page.next and replace(page.next, paging=replace(mark.paging, total=()))
                page = replace(page, total=None, next=onward)
            seen.add(signature)
            empty = 0 if len(page.items) else empty + 1
            yield page

    def _get(self, url: str) -> Reply:
        return self.client.get(url, self.endpoint.operation.security, self.endpoint.private, self.stop)

    def _items_place(self, content: Any) -> Keys | None:
        operation, named = self.endpoint.operation, self.endpoint.options.items
        if as_object(content).get("ok") is False or (
            "error" in as_object(content) and len(content) < 4 and content["error"]
        ):
            raise StagepostError("it reports an error")
        if named:
            return document.dotted(named, content)
        if isinstance(content, list):
            return ()
        if isinstance(content, dict) and vocabulary.speaks_of_pages(content):
            # Then an id beside the list is the request's, and does not make the reply a single item.
            content = {key: value for key, value in content.items() if key.lower() not in document.ID_NAMES}
        return (
            operation.items
            if operation.item_schemas and operation.items != ()
            else document.find_items(content, self.endpoint.name)
        )

    def _opened(self, reply: Reply, data: bytes, mark: Bookmark) -> tuple[pa.Array, Envelope]:
        items, content = document.split(self._parser, data, mark.items, mark.envelope)
        links = parse_header_links(reply.headers.get("Link", ""))
        link = next((one["url"] for one in links if "next" in one.get("rel", "").lower().split()), None)
        envelope = Envelope(content, link, reply.headers.get("X-Total-Count"))
        if items is not None:
            return items, envelope
        # Some servers leave out a list that is empty. Only a total can show that this is what happened.
        total = (
            Paging.planned(self.endpoint.options.paging, self.endpoint.operation, 1)
            if mark.fetched == 0
            else mark.paging
        )
        reported = total.total_of(envelope) if mark.fetched else envelope.number(("count", "total", "totalcount"))
        if reported is not None and reported <= mark.fetched:
            return _NO_ITEMS, envelope
        raise StagepostError(f"it has no list at {'.'.join(mark.items or ()) or 'its top'}; `items` names the list")

    def _page(self, reply: Reply, items: pa.Array, envelope: Envelope, mark: Bookmark) -> Page:
        paging, fetched = mark.paging, mark.fetched + len(items)
        total = paging.total_of(envelope)
        is_count = paging.may_count_the_page(envelope, len(items))
        last_key = self._identity(items[-1].as_py()) if len(items) and paging.follows_items else ""
        position = paging.after(mark.position, envelope, len(items), last_key)
        if paging.style in ("offset", "page"):
            if total is not None and fetched >= total and not is_count:
                position = None
        elif is_count and position is not None:
            paging, total = replace(paging, total=()), None
        if position is None:
            return Page(items, total, None)
        if paging.style == "link":
            position = self.client.stripped(
                joined(reply.url, str(position)), self.endpoint.operation.security, self.endpoint.private
            )
        return Page(items, total, replace(mark, paging=paging, position=position, fetched=fetched))

    def _identity(self, item: str) -> str:
        content = as_object(json.loads(item, parse_int=str))
        return ",".join(as_text(content.get(field)) for field in self.key_fields or ("id",)).strip(",") or digest(
            item, 32
        )

    def _signature(self, page: Page) -> tuple[object, ...]:
        """By keys where there are any, so that a time stamp in each item does not hide a repeat."""
        if not len(page.items):
            return ()
        return len(page.items), self._identity(page.items[0].as_py()), self._identity(page.items[-1].as_py())

    def _circle(self, mark: Bookmark) -> StagepostError:
        how = f"the parameter `{mark.paging.param}`" if mark.paging.param else "its next link"
        return CircleError(f"{shown(self.endpoint.url)} repeats a page, so {how} does not move it on. Set `paging`.")

    def _unreadable(self, reply: Reply, error: StagepostError) -> StagepostError:
        return StagepostError(
            f"The reply from {shown(reply.url)} can't be used: {error}. It starts: {self.client.excerpt(reply.body)}"
        )


class CircleError(StagepostError):
    """Resuming would only meet the same page again."""


def _prepared(reply: Reply) -> bytes:
    return document.prepared(reply.body.removeprefix(b"\xef\xbb\xbf"))


def _outline(content: Any, keys: Keys) -> Any:
    """The names of the fields beside the items, without their values."""
    if not keys:
        return None
    return dict.fromkeys(as_object(content)) | {keys[0]: _outline(as_object(content).get(keys[0]), keys[1:])}
