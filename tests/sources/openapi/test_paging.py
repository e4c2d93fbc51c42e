import time
from threading import Event

import pytest

from stagepost.core.errors import StagepostError
from stagepost.sources.openapi import pages, scan
from tests.sources.openapi.server import Reply, by_offset, spec_of, things

ALL = things(25)


def part(start):
    return ALL[start : start + 10]


def onward(start, value):
    return value if start + 10 < len(ALL) else None


def by_page(first, envelope):
    def answer(request):
        number = request.number("page", first)
        return {"data": part((number - first) * 10), **envelope(number)}

    return answer


def by_position(name, envelope):
    return lambda request: envelope(int(request.query.get(name, "0").lstrip("c")))


WITHOUT_A_SPEC = {
    "offset": by_offset(ALL),
    "skip": by_position("skip", lambda at: {"products": part(at), "total": 25, "skip": at, "limit": 10}),
    "a total alone": by_position("offset", lambda at: {"items": part(at), "totalCount": 25}),
    "$skip": by_position("$skip", lambda at: {"value": part(at), "@odata.count": 25}),
    "page from 1": by_page(1, lambda number: {"page": number, "total_pages": 3}),
    "page from 0": by_page(0, lambda number: {"meta": {"page": number}}),
    "next page number": by_page(1, lambda number: {"next_page": number + 1 if number < 3 else None}),
    "cursor": by_position("cursor", lambda at: {"items": part(at), "meta": {"next_cursor": onward(at, f"c{at + 10}")}}),
    "page token": by_position("pageToken", lambda at: {"files": part(at), "nextPageToken": onward(at, f"c{at + 10}")}),
    "next link": by_position("at", lambda at: {"results": part(at), "next": onward(at, f"/things?at={at + 10}")}),
    "next link beside a request's id": by_position(
        "at", lambda at: {"id": "r1", "results": part(at), "next": onward(at, f"/things?at={at + 10}")}
    ),
    "cursor that never ends": by_position("cursor", lambda at: {"items": part(at), "cursor": f"c{at + len(part(at))}"}),
    "HAL": by_position(
        "at", lambda at: {"_embedded": {"things": part(at)}, "_links": {"next": onward(at, {"href": f"?at={at + 10}"})}}
    ),
    "list of links": by_position(
        "at", lambda at: {"items": part(at), "links": [{"rel": onward(at, "next"), "href": f"things?at={at + 10}"}]}
    ),
    "Link header": by_position(
        "at", lambda at: Reply(part(at), headers=onward(at, {"Link": f'</things?at={at + 10}>; rel="next"'}) or {})
    ),
    "count of the page": by_position("offset", lambda at: {"items": part(at), "count": len(part(at)), "offset": at}),
    "count of the page, by link": by_position(
        "at", lambda at: {"items": part(at), "count": len(part(at)), "next": onward(at, f"?at={at + 10}")}
    ),
}


@pytest.mark.parametrize("style", WITHOUT_A_SPEC)
def test_paging_is_found_from_the_replies(server, read, style):
    server.answer = WITHOUT_A_SPEC[style]
    landed = read()
    assert (landed.ids, landed.ending.error, landed.ending.complete) == (list(range(25)), None, True)


@pytest.mark.parametrize("first", [0, 1])
def test_page_numbers_whose_start_the_spec_omits_skip_nothing(server, read, first):
    server.answer = lambda request: part((request.number("page", first) - first) * 10)
    assert read(spec_of(parameters=["page"])).ids == list(range(25))


def test_a_cursor_can_be_the_last_items_key(server, read):
    server.answer = lambda request: {
        "items": part(start := request.number("starting_after", -1) + 1),
        "has_more": start < 15,
    }
    assert read(spec_of(parameters=["limit", "starting_after"])).ids == list(range(25))


def test_paging_can_be_set_by_hand(server, read):
    server.answer = by_position(
        "ab", lambda at: {"x": {"y": part(at), "z": []}, "w": {"go": onward(at, f"c{at + 10}")}}
    )
    landed = read(items="x.y", paging={"style": "cursor", "param": "ab", "size_param": "n", "next": "w.go"})
    assert landed.ids == list(range(25))
    assert server.requests[-1].query == {"ab": "c20", "n": "100"}


def test_a_server_that_gives_fewer_than_asked_is_read_to_its_end(server, read):
    server.answer = by_offset(things(230), most=50)
    landed = read(spec_of())
    assert landed.ids == list(range(230))
    assert [request.query["size"] for request in server.requests] == ["100"] * 5
    assert landed.progress[1][1].startswith("page 2, 100 items of 230 (43%), 0:0")


def test_a_reordering_between_pages_is_reported_and_makes_no_duplicate(server, read):
    items = things(20)

    def answer(request):
        if request.number("offset") == 10:
            items.insert(0, items.pop(15))
        return by_offset(items)(request)

    server.answer = answer
    landed = read(spec_of(), page_size=10)
    assert landed.ids == [number for number in range(20) if number != 15]
    assert "found 19 items, and the server reports 20" in landed.ending.error
    assert not landed.ending.complete


def test_a_total_that_changes_makes_the_scan_incomplete(server, read):
    server.answer = lambda request: by_offset(things(20)[bool(request.number("offset")) :])(request)
    ending = read(spec_of(), page_size=10).ending
    assert not ending.complete
    assert "total changed" in ending.notes[0]


def test_a_scan_that_ends_short_of_the_total_fails(server, read):
    server.answer = lambda request: by_offset(things(15))(request) | {"count": 40}
    assert "found 15 items, and the server reports 40" in read(spec_of()).ending.error
    assert read(spec_of(), paging={"total": "none"}).ending.complete


@pytest.mark.parametrize("total", [{"count": 500}, {}])
def test_a_server_that_ignores_the_offset_fails_the_scan(server, read, total):
    server.answer = lambda _: {"items": [thing | {"at": time.monotonic()} for thing in things(10)], **total}
    landed = read(spec_of())
    assert "repeats a page" in landed.ending.error
    assert (len(landed.rows), len(server.requests), landed.memory["resume"]) == (10, 2, None)


def test_endless_empty_pages_fail_the_scan(server, read, monkeypatch):
    monkeypatch.setattr(pages, "MAX_EMPTY_PAGES", 5)
    server.answer = lambda _: {"items": [], "next_cursor": f"c{len(server.requests)}"}
    assert "repeats a page" in read(spec_of(parameters=["cursor"])).ending.error


def test_a_next_link_under_paging_none_is_not_passed_over(server, read):
    server.answer = WITHOUT_A_SPEC["next link"]
    with pytest.raises(StagepostError, match="has a next page"):
        read(paging="none")


def test_a_limit_is_a_success_that_proves_nothing_gone(server, read):
    server.answer = by_offset(things(230))
    landed = read(spec_of(), limit=130)
    assert (len(landed.rows), len(server.requests)) == (130, 2)
    assert (landed.ending.error, landed.ending.complete, landed.memory["resume"]) == (None, False, None)


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        (b"<html>Sign in</html>", "not JSON.*Sign in"),
        (b'{"ok": false, "error": "invalid_auth"}', "invalid_auth"),
        (b'{"message": "try later"}', "no list at items"),
        (b'{"items": [{"name": "caf\xe9"}]}', "UTF-8"),
        (b'{"items": [' + b'{"]": ' * 50_000 + b"1" + b"}" * 50_000 + b"]}", "more than 200 levels"),
    ],
    ids=["html", "error", "no list", "latin-1", "deep"],
)
def test_a_reply_that_is_no_page_is_never_taken_for_an_empty_one(server, read, body, reason):
    server.answer = lambda _: Reply(body)
    with pytest.raises(StagepostError, match=reason):
        read(spec_of())


def test_an_empty_list_may_be_left_out_where_the_total_is_zero(server, read):
    server.answer = lambda _: {"count": 0}
    landed = read(spec_of())
    assert (landed.rows, landed.ending.complete) == ([], True)


def broken_at(offset):
    return lambda request: Reply(status=500) if request.number("offset") == offset else by_offset(ALL)(request)


def test_a_broken_scan_resumes_at_the_page_that_failed(server, read):
    server.answer = broken_at(20)
    first = read(spec_of(), page_size=10)
    assert first.ids == list(range(20))
    assert "answered 500, in 6 tries" in first.ending.error
    server.answer, server.requests = by_offset(ALL), []
    second = read(spec_of(), page_size=10, request={"memory": first.memory})
    assert (second.ids, len(server.requests)) == ([20, 21, 22, 23, 24], 1)
    assert (second.ending.error, second.ending.complete, second.memory["resume"]) == (None, False, None)


@pytest.mark.parametrize("change", ["a day later", "full", "other params"])
def test_a_scan_starts_afresh_when_it_is_not_the_same_one(server, read, change):
    server.answer = broken_at(20)
    memory = read(spec_of(), page_size=10).memory
    memory["resume"]["began"] -= 24 * 3600 * (change == "a day later")
    server.answer = by_offset(ALL)
    params = {"order": "name"} if change == "other params" else {}
    again = read(spec_of(), page_size=10, params=params, request={"memory": memory, "full": change == "full"})
    assert (len(again.rows), again.ending.complete) == (25, True)


def test_a_cursor_that_has_expired_starts_the_scan_again(server, read):
    spec = spec_of(parameters=["cursor"])
    server.answer = lambda request: Reply(status=410) if request.query else {"items": part(0), "next_cursor": "old"}
    memory = read(spec).memory
    server.answer = lambda request: (
        Reply(status=410) if "old" in request.query.values() else WITHOUT_A_SPEC["cursor"](request)
    )
    assert read(spec, request={"memory": memory}).ids == list(range(25))


def test_a_stop_does_not_wait_for_a_silent_server_and_keeps_the_pages(server, read):
    stop, released = Event(), Event()

    def answer(request):
        if request.number("offset") == 10:
            stop.set()
            released.wait(30)
        return by_offset(ALL)(request)

    server.answer = answer
    landed = read(spec_of(), page_size=10, request={"stop": stop})
    released.set()
    assert (len(landed.rows), landed.memory["resume"]["items"]) == (10, 10)
    assert landed.ending.error.startswith("Stopped")


def test_a_cursor_is_sent_back_and_a_far_future_stamp_does_not_move_it(server, read):
    stamps = ["2025-01-01T12:00:00+05:00", "2025-01-01T09:00:00Z", "2999-01-01T00:00:00Z"]
    server.answer = by_offset([{"id": number, "editedAt": stamp} for number, stamp in enumerate(stamps)])
    spec, request = spec_of({"editedAt": {"type": "string", "format": "date-time"}}), {"cursor": "edited_at"}
    first = read(spec, cursor_param="since", request=request)
    second = read(spec, cursor_param="since", request=request | {"memory": first.memory})
    assert server.requests[-1].query["since"] == "2025-01-01T09:00:00Z"
    assert (first.ending.complete, second.ending.complete) == (True, False)


def test_progress_is_logged_at_intervals(server, read, monkeypatch):
    lines = []
    monkeypatch.setattr(scan, "LOG_SECONDS", 0)
    monkeypatch.setattr(scan._LOG, "info", lambda text, *values: lines.append(text % values))
    server.answer = by_offset(ALL)
    read(spec_of(), page_size=20)
    assert lines[-1] == "things: page 2, 25 items of 25 (100%), 0:00 left"
