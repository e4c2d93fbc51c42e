"""Works out how a list is paged, and what follows each page."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from stagepost.contract.api import PagingSpec, Style
from stagepost.core.errors import ContractError, StagepostError
from stagepost.sources.openapi import vocabulary as words
from stagepost.sources.openapi.description import Operation
from stagepost.sources.openapi.spec_file import as_object, as_text, is_true
from stagepost.sources.unpack.document import Keys, dotted, look_up

Position = int | str | None
"""An offset, page number, cursor or link. None is the start."""

_NAMES = {"offset": words.OFFSET, "page": words.PAGE, "cursor": words.CURSOR}
_ABOUT_THE_LIST = ("meta", "metadata", "info", "pagination", "paging", "pageinfo", "result", "data", "response")


@dataclass(frozen=True)
class Envelope:
    """What a reply says besides its items."""

    content: Any
    link: str | None = None
    """The Link header's next page."""
    total: str | None = None
    """The X-Total-Count header."""

    def find(self, names: Sequence[str], kinds: Any) -> Keys | None:
        """The place of the likeliest field with one of these names and a value of these kinds."""
        found = [(keys, words.bare(keys[-1])) for keys, value in _fields(self.content, ()) if isinstance(value, kinds)]
        return next((min(these, key=len) for name in names if (these := [at for at, of in found if of == name])), None)

    def number(self, names: Sequence[str]) -> int | None:
        keys = self.find(names, int | str)
        return _whole(look_up(self.content, keys)) if keys else None

    @property
    def says_more(self) -> bool | None:
        keys = self.find(words.MORE, bool)
        return look_up(self.content, keys) if keys else None


@dataclass(frozen=True)
class Paging:
    style: Style
    param: str | None = None
    size_param: str | None = None
    size: int = 100
    first_page: int | None = None
    next: Keys | None = None
    total: Keys | None = None
    """Empty where the server's total is not to be used."""

    @classmethod
    def planned(cls, spec: PagingSpec, operation: Operation, size: int) -> "Paging":
        """What can be known before the first reply."""
        size_param = spec.size_param or words.first_named(operation.query, words.SIZE)
        most = _whole(operation.query.get(size_param or "", {}).get("maximum"))
        param = spec.param or words.first_named(operation.query, _NAMES.get(spec.style, ()))
        if spec.style in _NAMES and not param:
            param = spec.style
        if spec.style == "none":
            size_param = spec.size_param
        return cls(spec.style, param, size_param, min(size, most or size), spec.first_page)

    def query(self, position: Position) -> dict[str, Sequence[str]]:
        size = {self.size_param: [str(self.size)]} if self.size_param else {}
        if position is None and self.style != "auto":
            position = {"offset": 0, "page": self.first_page}.get(self.style)
        return {**size, **({self.param: [str(position)]} if self.param and position is not None else {})}

    def settled(self, spec: PagingSpec, operation: Operation, first: Envelope, count: int) -> "Paging":
        """The paging in full, given the first reply and the number of its items."""
        self = replace(
            self,
            total=_total_place(spec, first),
            next=dotted(spec.next, first.content) if spec.next else _next_place(first),
        )
        token = self._token(first)
        if self.style == "auto":
            self = self._chosen(operation, first, count, token)
        if self.style == "page" and self.first_page is None:
            described = operation.query.get(self.param or "", {})
            known = (first.number(words.PAGE), _whole(described.get("default")), _whole(described.get("minimum")))
            self = replace(self, first_page=next((number for number in known if number in (0, 1)), None))
        if self.style == "none" and spec.style == "none" and (first.link or _is_link(token)) and spec.total != "none":
            raise StagepostError("it has a next page, but `paging` is none")
        if (
            self.style == "cursor"
            and spec.style == "cursor"
            and not self.next
            and first.says_more
            and not self.follows_items
        ):
            raise ContractError(f"{operation.path}: the reply has no cursor that is known by name. Set `paging.next`.")
        return self

    @property
    def follows_items(self) -> bool:
        """Whether the cursor is the last item's key."""
        return self.style == "cursor" and words.bare(self.param or "") in words.AFTER_LAST_ITEM

    def total_of(self, envelope: Envelope) -> int | None:
        return _whole(
            envelope.total if self.total is None else look_up(envelope.content, self.total) if self.total else None
        )

    def may_count_the_page(self, envelope: Envelope, count: int) -> bool:
        """A field named `count` is the total on some servers, and the page's length on others."""
        return (self.total or ("",))[-1].lower() == "count" and self.total_of(envelope) == count

    def after(self, position: Position, envelope: Envelope, count: int, last_key: str) -> Position:
        """Where the next page is; None where this one is known to be the last."""
        if self.style == "none" or envelope.says_more is False:
            return None
        if self.style == "link":
            return envelope.link or self._token(envelope)
        if self.style == "cursor":
            return (last_key if count else None) if self.follows_items else self._token(envelope)
        if not count:
            return None
        if self.style == "offset":
            return int(position or 0) + count
        # Where the first page's number is unknown, page 1 is asked for: it is either the second or the first again.
        number = int(position if position is not None else self.first_page or 0)
        pages = envelope.number(words.TOTAL_PAGES)
        return None if pages is not None and self.first_page == 1 and number >= pages else number + 1

    def _token(self, envelope: Envelope) -> str | None:
        value = look_up(envelope.content, self.next) if self.next else None
        value = (
            next(filter(None, map(value.get, ("href", "url", "uri", "link"))), None)
            if isinstance(value, dict)
            else value
        )
        if isinstance(value, list):
            value = next((as_object(link).get("href") for link in value if as_object(link).get("rel") == "next"), None)
        return None if isinstance(value, bool) else as_text(value) or None

    def _chosen(self, operation: Operation, first: Envelope, count: int, token: str | None) -> "Paging":
        if first.link or _is_link(token):
            return replace(self, style="link")
        described = {style: words.first_named(operation.query, names) for style, names in _NAMES.items()}
        name = words.bare(self.next[-1]) if self.next else ""
        if token and not (token.isdigit() and name in ("next", "nextpage", "nextoffset") and not described["cursor"]):
            guess = (
                "pageToken" if self.next and self.next[-1] == "nextPageToken" else words.CURSOR_FOR.get(name, "cursor")
            )
            return replace(self, style="cursor", param=self.param or described["cursor"] or guess)
        if words.bare(described["cursor"] or "") in words.AFTER_LAST_ITEM:
            return replace(self, style="cursor", param=described["cursor"])
        is_short = count < self.size and (self.total_of(first) or 0) <= count
        if operation.says_next and is_short and not (token or first.says_more):
            return replace(self, style="none")
        styles: tuple[Style, ...] = ("offset", "page")
        for style in styles:
            if described[style] or words.bare(self.param or "") in _NAMES[style]:
                return replace(self, style=style, param=self.param or described[style])
        return self._guessed(first, count, token, name)

    def _guessed(self, first: Envelope, count: int, token: str | None, next_name: str) -> "Paging":
        """Without a spec, a reply's own fields show the parameters. A wrong guess repeats a page, and fails."""
        total = self.total_of(first)
        unknown = not self.next and (total is None or self.may_count_the_page(first, count))
        if not (token or first.says_more or (total or 0) > count or unknown):
            return replace(self, style="none")
        size = first.find(words.SIZE[:-1], int)
        if offset := first.find(words.OFFSET, int):
            return replace(
                self, style="offset", param=offset[-1], size_param=self.size_param or (size[-1] if size else None)
            )
        if first.find((*words.PAGE, *words.TOTAL_PAGES), int) or (token and next_name != "nextoffset"):
            return replace(self, style="page", param=self.param or "page")
        if token or first.says_more or (total or 0) > count:
            is_odata = bool(self.total) and "odata" in str(self.total)
            return replace(self, style="offset", param=self.param or ("$skip" if is_odata else "offset"))
        return replace(self, style="none")


def first_query(paging: Paging, operation: Operation) -> dict[str, Sequence[str]]:
    """The paging parameters of the first request, with those that the spec insists on or that bring a total."""
    query = paging.query(None)
    for style, start in (("offset", "0"), ("page", "1")):
        name = words.first_named(operation.query, _NAMES[style])
        if name and is_true(operation.query[name].get("required")):
            query.setdefault(name, [as_text(operation.query[name].get("default")) or start])
    return query


def _fields(content: Any, keys: Keys) -> Iterator[tuple[Keys, Any]]:
    for key, value in as_object(content).items():
        yield (*keys, key), value
        if len(keys) < 2:
            yield from _fields(value, (*keys, key))


def _next_place(first: Envelope) -> Keys | None:
    fields = dict(_fields(first.content, ()))
    for name in words.NEXT:
        for keys, value in fields.items():
            is_link = isinstance(value, dict) and value.keys() & {"href", "url", "uri", "link"}
            if words.bare(keys[-1]) == name and (is_link or (as_text(value) and not isinstance(value, bool))):
                return keys
    related = (
        keys
        for keys, value in fields.items()
        if isinstance(value, list) and "next" in (as_object(link).get("rel") for link in value)
    )
    return next(related, None) or next((keys for keys in fields if words.is_next(keys) and not fields[keys]), None)


def _total_place(spec: PagingSpec, first: Envelope) -> Keys | None:
    if spec.total:
        keys = () if spec.total == "none" else dotted(spec.total, first.content)
        if keys and _whole(look_up(first.content, keys)) is None:
            raise StagepostError(f"it has no number at {spec.total}, which `paging.total` names")
        return keys
    # A total elsewhere, such as summary.total, may be a sum of money.
    about = {
        key: value
        for key, value in as_object(first.content).items()
        if not isinstance(value, dict) or words.bare(key) in (*_ABOUT_THE_LIST, "page")
    }
    return None if first.total else Envelope(about).find(words.TOTAL, int | str)


def _is_link(token: str | None) -> bool:
    return bool(token) and (
        str(token).startswith(("http://", "https://", "?"))
        or ("?" in str(token) and "=" in str(token))
        or (str(token).startswith("/") and not str(token).endswith("="))
    )


def _whole(value: object) -> int | None:
    text = as_text(value)
    return int(text) if text.isascii() and text.isdigit() and len(text) < 19 else None
