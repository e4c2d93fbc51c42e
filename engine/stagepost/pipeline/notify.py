"""Tells a webhook how a run ended. It sends names and counts only, since an error's text can quote a value."""

import json
import ssl
from concurrent.futures import Future
from html import escape
from threading import Thread
from typing import Any
from urllib import request
from urllib.parse import urlsplit

import certifi

from stagepost.contract.model import Contract, NotifySpec
from stagepost.report.log import LOG
from stagepost.report.results import COUNTS, RunResult, TableResult

TIME_LIMIT = 10.0
MOST_TABLES, MOST_RULES, LONGEST_LINE = 10, 3, 250
TEAMS_HOSTS = (".logic.azure.com", ".powerplatform.com", ".webhook.office.com")


def notify(contract: Contract, result: RunResult) -> None:
    """Never raises: a failed post is a line in the log."""
    spec = contract.spec.notify
    if not spec or not spec.url.strip() or not _events(result).intersection(spec.on):
        return
    answer: Future[int] = Future()

    def post() -> None:
        try:
            lines = [contract.secrets.redact(line)[:LONGEST_LINE] for line in summary_lines(result)]
            answer.set_result(_post(spec.url.strip(), message(spec, lines)))
        except Exception as error:
            answer.set_exception(error)

    # A socket's timeout covers neither a name lookup nor a reply that trickles in.
    Thread(target=post, daemon=True).start()
    try:
        status = answer.result(TIME_LIMIT)
    except Exception as error:
        # The kind alone: the text may hold part of the URL, and the URL is the secret.
        cause = reason if isinstance(reason := getattr(error, "reason", None), Exception) else error
        LOG.warning("The notification was not sent (%s). Check `notify.url`.", type(cause).__name__)
        return
    if 200 <= status < 300:
        LOG.info("The notification was sent.")
    else:
        LOG.warning("The notification was not accepted (HTTP %s). Check `notify.url` and `notify.format`.", status)


def summary_lines(result: RunResult) -> list[str]:
    which = f"run {result.run_id} of {result.contract}" if result.run_id else result.contract
    lines = [f"Stagepost: {which} {result.status} in {result.seconds:.1f} s."]
    if result.error:
        lines.append("The run stopped early." if result.tables else "The run stopped before it loaded a table.")
    if result.tables:
        totals = (f"{sum(getattr(table, count) for table in result.tables.values()):,} {count}" for count in COUNTS)
        lines.append(f"Rows: {', '.join(totals)}.")
    troubled = [(name, one) for name, one in result.tables.items() if one.status != "succeeded" or one.rejected]
    troubled.sort(key=lambda pair: ("failed", "skipped", "succeeded").index(pair[1].status))
    lines += [_table_line(name, table) for name, table in troubled[:MOST_TABLES]]
    if len(troubled) > MOST_TABLES:
        lines.append(f"And {len(troubled) - MOST_TABLES:,} more.")
    lines.append(f"Details: stagepost status {result.contract}" + (f", or {result.log}" if result.log else ""))
    return [" ".join(line.split()) for line in lines]


def message(spec: NotifySpec, lines: list[str]) -> dict[str, Any]:
    """The lines in a form in which no name becomes a link, a mention or markup."""
    by_host = "teams" if (urlsplit(spec.url.strip()).hostname or "").endswith(TEAMS_HOSTS) else "slack"
    if (spec.format or by_host) == "slack":
        return {"text": escape("\n".join(lines), quote=False), "mrkdwn": False, "parse": "none", "unfurl_links": False}
    # A TextBlock would be read as Markdown; a TextRun is not.
    body = [{"type": "RichTextBlock", "inlines": [{"type": "TextRun", "text": line}]} for line in lines]
    card = {"type": "AdaptiveCard", "version": "1.2", "body": body}
    return {
        "type": "message",
        "attachments": [{"contentType": "application/vnd.microsoft.card.adaptive", "content": card}],
    }


def _events(result: RunResult) -> set[str]:
    return {result.status, *("rejects" for table in result.tables.values() if table.rejected)}


def _table_line(name: str, table: TableResult) -> str:
    commonest = sorted(table.failures.items(), key=lambda pair: -pair[1])[:MOST_RULES]
    rules = ", ".join(f"{rule} {count:,}" for rule, count in commonest)
    return f"{name}: {table.status}" + (f", {table.rejected:,} rejected ({rules})" if table.rejected else "")


def _post(url: str, content: dict[str, Any]) -> int:
    """Not through requests, which gives the URL's path to a host program's debug log. No redirect is followed."""
    trust = ssl.create_default_context()
    trust.load_verify_locations(certifi.where())
    opener = request.OpenerDirector()
    handlers = request.ProxyHandler(), request.HTTPHandler(), request.HTTPSHandler(context=trust)
    for handler in (*handlers, request.UnknownHandler()):
        opener.add_handler(handler)
    body, headers = json.dumps(content).encode("ascii"), {"Content-Type": "application/json", "User-Agent": "stagepost"}
    with opener.open(request.Request(url, body, headers), timeout=TIME_LIMIT) as reply:
        return int(reply.status)
