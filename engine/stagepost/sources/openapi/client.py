"""Signs requests in, and sees that credentials go to the configured origin and nowhere else."""

import json
import re
import time
from base64 import b64encode
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from threading import Event, Lock
from urllib.parse import quote, quote_plus, unquote_plus, urlencode, urljoin, urlsplit

from stagepost.contract.api import ApiOptions
from stagepost.core.errors import ContractError, StagepostError
from stagepost.core.secrets import Secrets
from stagepost.sources.openapi.spec_file import Object, as_object, as_text
from stagepost.sources.openapi.transport import RefusedError, Reply, Transport, origin, shown

MAX_REDIRECTS = 10
_REDIRECTS = (301, 302, 303, 307, 308)
_ADVICE = {
    401: " Check the credentials.",
    403: " Ask for access to it, or leave it out with `exclude`.",
    404: " Check `base_url` and the path.",
}
Query = Mapping[str, Sequence[str]]


def with_query(url: str, query: Query) -> str:
    """The URL with these parameters in place of any of the same names. The rest stays as it was written."""
    base, _, old = url.partition("#")[0].partition("?")
    kept = [pair for pair in old.split("&") if pair and unquote_plus(pair.partition("=")[0]) not in query]
    added = urlencode(query, doseq=True, safe="$,", quote_via=quote)
    return "?".join(filter(None, (base, "&".join(filter(None, (*kept, added))))))


def _basic(name: str, password: str) -> str:
    return "Basic " + b64encode(f"{name}:{password}".encode()).decode("ascii")


class Client:
    def __init__(self, transport: Transport, options: ApiOptions, base_url: str, schemes: Iterable[Object]) -> None:
        self.transport, self.options, self.base_url = transport, options, base_url
        self._origin = origin(base_url)
        self._schemes = tuple(schemes)
        self._secrets = options.api_secrets()
        self._tokens = _Tokens(self, self._token_url()) if options.client_id else None
        for name, value in (*options.headers.items(), ("api_key", options.api_key), ("token", options.token)):
            if not re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name, re.ASCII) or re.search(
                r"[^ -~\xa0-\xff]", (value or "").strip()
            ):
                raise ContractError(f"`{name}` holds a line break or another character that no header can carry.")

    def get(self, url: str, security: Sequence[Object], private: Query, stop: Event) -> Reply:
        """A successful reply. `private` are further parameters that count as credentials."""
        renewed = False
        for _ in range(MAX_REDIRECTS + 1):
            headers, query = self._credentials(security)
            query |= private
            url = self.stripped(url, security, private)
            is_home = origin(url) == self._origin
            if is_home and self._tokens:
                headers["Authorization"] = f"Bearer {self._tokens.current(stop)}"
            reply = self.transport.send(with_query(url, query) if is_home else url, headers if is_home else {}, stop)
            if reply.status in _REDIRECTS and "Location" in reply.headers:
                url = joined(url, reply.headers["Location"])
            elif reply.status == 401 and is_home and self._tokens and not renewed:
                self._tokens.forget(headers["Authorization"].removeprefix("Bearer "))
                renewed = True
            elif 200 <= reply.status < 300:
                return Reply(url, reply.status, reply.headers, reply.body)
            else:
                elsewhere = " It is not at the origin of `base_url`, so it was sent no credentials."
                raise self.refusal(reply, _ADVICE.get(reply.status, "") if is_home else elsewhere)
        raise StagepostError(f"{shown(url)} redirects more than {MAX_REDIRECTS} times. Check `base_url`.")

    def stripped(self, url: str, security: Sequence[Object], private: Query) -> str:
        """A link without the credentials that a server has copied into it."""
        return with_query(url, dict.fromkeys((*self._credentials(security)[1], *private), ()))

    def refusal(self, reply: Reply, advice: str) -> RefusedError:
        said = f": {self.excerpt(reply.body)}" if reply.body.strip() else ""
        return RefusedError(f"{shown(reply.url)} answered {reply.status}{said}.{advice}", reply.status)

    def excerpt(self, body: bytes) -> str:
        """The start of a reply. Secrets are taken out first, since half of one would not be recognised later."""
        secrets = Secrets(frozenset(self._secrets | (self._tokens.issued if self._tokens else set())))
        return " ".join(secrets.redact(body[:20_000].decode("utf-8", "replace")).split())[:200].rstrip(".")

    def _credentials(self, security: Sequence[Object]) -> tuple[dict[str, str], dict[str, Sequence[str]]]:
        options = self.options
        headers = {name: value.strip() for name, value in options.headers.items()}
        query: dict[str, Sequence[str]] = {}
        if options.login:
            headers["Authorization"] = _basic(*options.login)
        if options.token:
            headers["Authorization"] = f"Bearer {options.token.strip()}"
        if key := (options.api_key or "").strip():
            place, name = self._place_of_key(security)
            if place == "query":
                query[name] = (key,)
            elif place == "cookie":
                headers["Cookie"] = f"{name}={key}"
            elif place == "header":
                headers[name] = key
            else:
                user, _, password = key.partition(":")
                headers.setdefault("Authorization", _basic(user, password) if place == "basic" else f"Bearer {key}")
        return headers, query

    def _place_of_key(self, security: Sequence[Object]) -> tuple[str, str]:
        if self.options.api_key_header:
            return "header", self.options.api_key_header
        if self.options.api_key_param:
            return "query", self.options.api_key_param
        schemes = security or self._schemes
        for scheme in schemes:
            if scheme.get("type") == "apiKey" and as_text(scheme.get("name")):
                return as_text(scheme.get("in")) or "header", as_text(scheme["name"])
        kinds = {as_text(scheme.get("scheme") or scheme.get("type")).lower() for scheme in schemes}
        return "basic" if kinds == {"basic"} else "bearer", ""

    def _token_url(self) -> str:
        if self.options.token_url:
            return joined(self.base_url + "/", self.options.token_url)
        flows = (as_object(as_object(one.get("flows")).get("clientCredentials")) or one for one in self._schemes)
        found = next(filter(None, (as_text(flow.get("tokenUrl")) for flow in flows)), None)
        if not found:
            raise ContractError("`client_id` needs a `token_url`.")
        url = joined(self.base_url + "/", found)
        if origin(url) != self._origin:
            raise ContractError(
                f"The spec has tokens issued at {shown(url)}. To send it the secret, set it as `token_url`."
            )
        return url


def joined(url: str, link: str) -> str:
    """The address that a link means, without any name and password in it."""
    try:
        parts = urlsplit(urljoin(url, link.strip()))
    except ValueError:
        raise StagepostError(f"{shown(url)} gave a link that is not an address.") from None
    return parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()


class _Tokens:
    """OAuth2 client credentials: one token for all threads, renewed when it expires or is refused."""

    def __init__(self, client: Client, url: str) -> None:
        self._client, self._url = client, url
        self._token, self._expires = "", 0.0
        self._lock = Lock()
        self.issued: set[str] = set()

    def current(self, stop: Event) -> str:
        with self._lock:
            if time.monotonic() >= self._expires:
                self._renew(stop)
            return self._token

    def forget(self, token: str) -> None:
        with self._lock:
            if token == self._token:
                self._expires = 0.0

    def _renew(self, stop: Event) -> None:
        options, send = self._client.options, self._client.transport.send
        name, secret = options.client_id or "", options.client_secret or ""
        form = {"grant_type": "client_credentials"} | ({"scope": " ".join(options.scopes)} if options.scopes else {})
        login = _basic(quote_plus(name), quote_plus(secret))
        self.issued.add(login.removeprefix("Basic "))
        reply = send(self._url, {"Authorization": login}, stop, form)
        if reply.status in (400, 401):  # The standard lets a server take the secret in the form instead.
            reply = send(self._url, {}, stop, form | {"client_id": name, "client_secret": secret})
        if reply.status != 200:
            raise self._client.refusal(reply, " Check `client_id`, `client_secret` and `token_url`.")
        grant, seconds = {}, 3_600.0
        with suppress(ValueError, RecursionError):
            grant = as_object(json.loads(reply.body))
            seconds = float(as_text(grant.get("expires_in")))
        if not (token := as_text(grant.get("access_token"))):
            raise StagepostError(f"{shown(self._url)} gave no access_token. Check `token_url`.")
        self.issued.add(token)
        self._token, self._expires = token, time.monotonic() + 0.9 * seconds
