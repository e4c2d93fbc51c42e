"""HTTP requests within one rate limit, tried again where that can help."""

import logging
import random
import time
from collections.abc import Mapping
from concurrent.futures import Future, wait
from contextlib import suppress
from dataclasses import dataclass
from email.utils import mktime_tz, parsedate_tz
from http.cookiejar import DefaultCookiePolicy
from threading import Event, Lock, Thread
from urllib.parse import urlsplit

import requests
from urllib3.exceptions import LocationParseError
from urllib3.util import parse_url

from stagepost.core.errors import StagepostError, StoppedError
from stagepost.databases.network import is_local
from stagepost.sources.base import Pace

MAX_REPLY_BYTES = 128 * 2**20
MAX_WAIT_SECONDS = 3_600
FIRST_WAIT_SECONDS = 0.5
TIMEOUTS_FOR_A_REPLY = 10
"""A reply that keeps trickling in may take this many times `timeout` in all."""
_LONGEST_BACK_OFF = 60
_LOG = logging.getLogger(__name__)


@dataclass(frozen=True)
class Reply:
    url: str
    status: int
    headers: Mapping[str, str]
    body: bytes


class RefusedError(StagepostError):
    """The server understood the request and turned it down."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


def origin(url: str) -> tuple[str, str, int]:
    """The scheme, host and port, as the library that connects will read them."""

    with suppress(LocationParseError):
        parts = parse_url(url)
        if parts.scheme in ("http", "https") and parts.host and "\\" not in url.partition("?")[0]:
            return parts.scheme, parts.host.strip("[]"), parts.port or (443 if parts.scheme == "https" else 80)
    raise StagepostError(f"'{url.partition('?')[0].rpartition('@')[2][:200]}' is not an http or https address.")


def shown(url: str) -> str:
    """An address for a message: without the parts that may hold credentials."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


class RateLimit:
    """Spaces out the requests of every thread."""

    def __init__(self, per_second: float) -> None:
        self._interval = 1 / per_second if per_second else 0.0
        self._next = 0.0
        self._lock = Lock()

    def take_turn(self, stop: Event) -> None:
        while not stop.is_set():
            with self._lock:
                now = time.monotonic()
                if now >= self._next:
                    self._next = now + self._interval
                    return
                early = self._next - now
            stop.wait(min(early, MAX_WAIT_SECONDS))
        raise StoppedError

    def pause(self, seconds: float) -> None:
        with self._lock:
            self._next = max(self._next, time.monotonic() + seconds)


class _Session(requests.Session):
    def get_redirect_target(self, resp: requests.Response) -> None:
        """The client follows redirects itself, as it alone knows which headers are credentials."""


class Transport:
    def __init__(self, rps: float, timeout: float, retry_max: int, *, trust_cert: bool) -> None:
        self.pace: Pace = RateLimit(rps)
        self._timeout, self._retry_max = timeout, retry_max
        self._verify = False if trust_cert else None
        self._session = _Session()
        self._session.headers.update({"Accept": "application/json, */*;q=0.1", "User-Agent": "stagepost"})
        # Cookies ignore the port and .netrc ignores the contract, so either could carry credentials elsewhere.
        self._session.cookies.set_policy(DefaultCookiePolicy(allowed_domains=()))
        self._session.auth = lambda request: request

    def close(self) -> None:
        self._session.close()

    def send(self, url: str, headers: Mapping[str, str], stop: Event, form: Mapping[str, str] | None = None) -> Reply:
        """A GET, or a POST of `form`. Any reply that is not worth another try is returned, whatever its status."""
        for attempt in range(self._retry_max + 1):
            self.pace.take_turn(stop)
            told, busy = None, False
            try:
                reply = self._patiently(url, headers, form, stop)
                told = _retry_after(reply.headers)
                busy = reply.status == 429 or (reply.status == 403 and told is not None)
                if not (busy or reply.status == 408 or (reply.status >= 500 and reply.status != 501)):
                    return reply
                problem = f"answered {reply.status}"
            except requests.exceptions.SSLError as error:
                problem = _tls_problem(url, error)
            except (requests.Timeout, TimeoutError):
                problem = f"did not answer within {self._timeout:g} s"
            except (requests.ConnectionError, requests.exceptions.ChunkedEncodingError):
                problem = "could not be reached, or dropped the connection"
            except (requests.RequestException, UnicodeError) as error:
                raise StagepostError(f"The request to {shown(url)} failed: {type(error).__name__}.") from None
            if told is not None and told > MAX_WAIT_SECONDS:
                raise StagepostError(f"{shown(url)} {problem} and asks for a wait of {told:,.0f} s. Run it again then.")
            if attempt < self._retry_max:
                back_off = min(FIRST_WAIT_SECONDS * 2 ** min(attempt, 10), _LONGEST_BACK_OFF) * random.uniform(1, 1.25)
                seconds = back_off if told is None else told
                _LOG.warning("%s %s. Trying again in %.1f s.", shown(url), problem, seconds)
                if busy:
                    self.pace.pause(seconds)
                stop.wait(seconds)
        raise StagepostError(
            f"{shown(url)} {problem}, in {self._retry_max + 1} tries. Check the server, and run it again."
        )

    def _patiently(self, url: str, headers: Mapping[str, str], form: Mapping[str, str] | None, stop: Event) -> Reply:
        """The request runs on a thread that can be left behind, so that Ctrl+C need not wait for a silent server."""
        outcome: Future[Reply] = Future()

        def request() -> None:
            try:
                outcome.set_result(self._request(url, headers, form))
            except Exception as error:
                outcome.set_exception(error)

        Thread(target=request, daemon=True).start()
        deadline = time.monotonic() + self._timeout * TIMEOUTS_FOR_A_REPLY
        while not wait([outcome], timeout=0.1).done:
            if stop.is_set():
                raise StoppedError
            if time.monotonic() > deadline:
                raise TimeoutError
        return outcome.result()

    def _request(self, url: str, headers: Mapping[str, str], form: Mapping[str, str] | None) -> Reply:
        host = origin(url)[1]
        with self._session.request(
            "GET" if form is None else "POST",
            url,
            headers=headers,
            data=form,
            timeout=self._timeout,
            verify=self._verify,
            proxies={"no_proxy": host} if is_local(host) else {},
            stream=True,
            allow_redirects=False,
        ) as response:
            chunks, size = [], 0
            for chunk in response.iter_content(2**20):
                chunks.append(chunk)
                size += len(chunk)
                if size > MAX_REPLY_BYTES:
                    limit = f"{MAX_REPLY_BYTES >> 20} MB"
                    raise StagepostError(f"The reply from {shown(url)} is over {limit}, the limit. Lower `page_size`.")
            return Reply(url, response.status_code, response.headers, b"".join(chunks))


def _tls_problem(url: str, error: Exception) -> str:
    if "CERTIFICATE_VERIFY_FAILED" not in str(error):
        return "broke off the TLS connection"
    raise StagepostError(
        f"{shown(url)} showed no certificate that this machine trusts for that host name: "
        "name its authority's certificate in REQUESTS_CA_BUNDLE, or set `trust_cert: true` to connect unverified."
    ) from None


def _retry_after(headers: Mapping[str, str]) -> float | None:
    """The seconds to wait. A date is measured against the server's own clock."""
    text = headers.get("Retry-After", "")
    with suppress(ValueError):
        return max(0.0, float(text))
    with suppress(ValueError, OverflowError):
        if then := parsedate_tz(text):
            now = parsedate_tz(headers.get("Date", ""))
            return max(0.0, mktime_tz(then) - (mktime_tz(now) if now else time.time()))
    return None
