"""The names that APIs give to the parts of paging, likeliest first. Case and punctuation are ignored."""

import re
from collections.abc import Iterable

from stagepost.sources.unpack.document import Keys

OFFSET = ("offset", "skip", "startat", "pageoffset", "startindex", "start")
PAGE = ("page", "pagenumber", "pageno", "pagenum", "pageindex", "currentpage")
CURSOR = (
    *("cursor", "pagetoken", "nexttoken", "nextpagetoken", "continuationtoken", "nextcursor", "pagecursor"),
    *("startcursor", "paginationtoken", "skiptoken", "marker", "startingafter", "after", "pageafter"),
)
CURSOR_FOR = {
    "nextpagetoken": "page_token",
    "nexttoken": "next_token",
    "continuationtoken": "continuationToken",
    "nextmarker": "marker",
    "endcursor": "after",
    "after": "after",
}
"""The parameter that usually takes a reply's field back, where it is not `cursor`."""
AFTER_LAST_ITEM = ("startingafter",)
SIZE = ("pagesize", "perpage", "size", "limit", "pagelimit", "top", "maxresults", "maxitems", "take", "count")
NEXT = (
    *("odatanextlink", "nextlink", "nexturl", "nextpageurl", "nextpageuri", "nextpagelink", "nextrecordsurl"),
    *("nextcursor", "nextpagetoken", "nexttoken", "continuationtoken", "nextmarker", "nextoffset", "next", "nextpage"),
    *("endcursor", "cursor", "after"),
)
TOTAL = (
    *("odatacount", "totalcount", "totalitems", "totalresults", "totalelements", "totalrecords", "totalentries"),
    *("totalsize", "total", "numfound", "count"),
)
TOTAL_PAGES = ("totalpages", "pagecount", "pages", "lastpage")
MORE = ("hasmore", "hasnext", "hasnextpage", "more", "moreresults")
_SIGN_IN = ("token", "apikey", "accesstoken", "key")


def bare(name: str) -> str:
    return re.sub(r"[^a-z0-9]", "", name.lower())


def first_named(names: Iterable[str], wanted: Iterable[str]) -> str | None:
    found = {bare(name): name for name in names}
    return next((found[name] for name in wanted if name in found), None)


def is_paged(parameters: Iterable[str]) -> bool:
    """`start` and `after` alone are as often dates, so they count only beside a page size."""
    names = set(map(bare, parameters))
    marks = names & {*OFFSET, *PAGE, *CURSOR}
    return bool(marks - {"start", "after"} or (marks and names & {*SIZE}))


def is_next(keys: Keys) -> bool:
    return bool(keys) and bare(keys[-1]) in NEXT and "next" in bare(keys[-1])


def speaks_of_pages(fields: Iterable[str]) -> bool:
    """Whether an object with these fields is the envelope of a list."""
    signs = {*MORE, "totalcount", "totalitems", "offset", "page", "paging", "pagination", "pageinformation"}
    return any(is_next((name,)) or bare(name) in signs for name in fields)


def needs_a_value(parameter: str) -> bool:
    """Whether only the user can fill in this required parameter."""
    return bare(parameter) not in (*OFFSET, *PAGE, *CURSOR, *SIZE, *_SIGN_IN)
