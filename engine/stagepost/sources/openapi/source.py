"""An API as a source: one table, with its child tables, for each endpoint."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import partial
from threading import Event, Lock
from urllib.parse import parse_qs, quote, urlsplit

from stagepost.contract.api import EndpointOptions
from stagepost.contract.model import Contract, SourceSpec, TableSpec
from stagepost.core.errors import ContractError, StagepostError
from stagepost.core.names import suggestion
from stagepost.sources.base import Ending, Read, Sink, Source, SourceTable, Split, near_misses
from stagepost.sources.openapi.client import Client, joined
from stagepost.sources.openapi.description import PLACEHOLDER, Description, Operation
from stagepost.sources.openapi.pages import Endpoint, Pages
from stagepost.sources.openapi.scan import Described, Scan
from stagepost.sources.openapi.spec_file import Object, SpecFile
from stagepost.sources.openapi.transport import RefusedError, Transport, origin, shown
from stagepost.sources.unpack.catalogue import BY_CONTENT, Catalogue
from stagepost.sources.unpack.keys import NO_KEY, likely_key, shape_of_sample
from stagepost.sources.unpack.shape import snake_case, unclaimed

SIDE_BY_SIDE = 4
_LOGGED_SETTINGS = {
    *("paths", "discover", "exclude", "limit", "page_size", "rps", "timeout", "retry_max", "max_depth"),
    *("prefix_separator", "array_table_separator", "skip_empty_arrays", "create_indexes"),
}
_LOG = logging.getLogger(__name__)


def open_api(contract: Contract, stop: Event | None = None) -> "ApiSource":
    return ApiSource(contract, stop)


class ApiSource(Source):
    side_by_side = SIDE_BY_SIDE

    def __init__(self, contract: Contract, stop: Event | None = None) -> None:
        """`stop` ends a request that is made before any read, to learn a shape."""
        spec, self._defaults = contract.spec.source, contract.spec.defaults
        self.stop = stop or Event()
        self._planning = Lock()
        self._notes: dict[str, tuple[str, ...]] = {}
        with ExitStack() as opened:
            sample = spec.sample
            if sample:
                from stagepost.samples.pure import stand_in

                spec = opened.enter_context(stand_in(spec))
            self.spec = spec
            transport = _transport(spec)
            opened.enter_context(closing(transport))
            self.description = _description(spec, contract, transport)
            address = _base_url(spec, self.description)
            self._base_query = parse_qs(urlsplit(address).query)
            base_url = shown(address).rstrip("/")
            self.client = Client(
                transport, spec, base_url, self.description.schemes.values() if self.description else ()
            )
            self.identity = f"sample://{sample}" if sample else base_url
            self._opened = opened.pop_all()
        settings = spec.model_dump(include=_LOGGED_SETTINGS, exclude_none=True)
        _LOG.info("Reading %s with %s", self.identity, ", ".join(f"{key}={value}" for key, value in settings.items()))

    def close(self) -> None:
        self._opened.close()

    def find_tables(self, listed: Mapping[str, TableSpec]) -> dict[str, TableSpec]:
        paths = [self._spelled(path) for path in self.spec.paths]
        if self.spec.discover and not paths:
            if not self.description:
                raise ContractError(
                    "Endpoints can only be discovered from a spec. Give `openapi`, or list the `paths`."
                )
            paths = self.description.paged_lists(self._defaults.over(self.spec).params)
        # A listed table without `from` sets options for the endpoint that would have its name.
        known = self._names(paths)
        by_name = {name: path for path, name in known.items()}
        tables = {
            name: spec.model_copy(update={"from_": self._spelled(spec.from_ or by_name.get(name) or name)})
            for name, spec in listed.items()
        }
        taken = {spec.from_ for spec in tables.values()}
        for path in dict.fromkeys(paths):
            if path not in taken and not _matches(self.spec.exclude, path, known[path]):
                tables[unclaimed(known[path], set(tables))] = TableSpec.model_validate({"from": path})
        unmatched = (one for one in self.spec.exclude if not any(_matches([one], *pair) for pair in known.items()))
        self._notes = near_misses(unmatched, [spec.from_ or name for name, spec in tables.items()])
        if not tables:
            found = (
                "no endpoint is left"
                if paths
                else "the spec has no paged list"
                if self.spec.discover
                else "no endpoint is named"
            )
            raise ContractError(f"There is nothing to read: {found}. Give `paths` or `discover`, and check `exclude`.")
        return tables

    def describe(self, name: str, spec: TableSpec) -> SourceTable:
        if spec.query:
            raise ContractError(f"{name}: an endpoint is read with `from`, not `query`. A model can select from it.")
        with self._planning:
            endpoint = self._endpoint(name, spec.from_ or name, spec.over(self.spec))
            operation, options = endpoint.operation, endpoint.options
            root = None
            if self.description and operation.item_schemas:
                root = self.description.schemas.shape(operation.item_schemas, options.max_depth, name)
        hints, first = (*operation.key_hints, "url"), None
        if root and not root.stays_json:
            draft = Catalogue(name, root, (), options, None)
            catalogue = Catalogue(name, root, draft.key_columns(spec.key) or likely_key(draft, hints), options, None)
        else:
            with closing(Pages(self.client, endpoint, (), self.stop)) as pages:
                first = pages.first()
            catalogue = shape_of_sample(name, first.items, spec.key, options, operation.key_hints, sure=True)
        key = catalogue.items.key
        notes = [*self._notes.get(spec.from_ or name, ()), *[NO_KEY] * (key == BY_CONTENT)]
        names = {column.name for column in catalogue.items.columns.values()}
        if spec.cursor and "cursor" not in spec.model_fields_set and not {spec.cursor, snake_case(spec.cursor)} & names:
            # A default cursor applies where the column exists.
            endpoint = replace(endpoint, options=options.model_copy(update={"cursor_param": None}))
        else:
            notes += _cursor_notes(spec.cursor, options.cursor_param, operation)
        fields = tuple(
            str(path[0]) for path, column in catalogue.items.columns.items() if column.name in key and len(path) == 1
        )
        return replace(
            catalogue.source_table(operation.path),
            notes=tuple(notes),
            detail=Described(endpoint, catalogue.root, key, fields, first),
        )

    def read(self, table: SourceTable, request: Read, sink: Sink) -> Ending:
        return _joined(table, [_scan(self.client, self._server, table.detail, request, sink)])

    @property
    def _server(self) -> str:
        return self.description.server if self.description else ""

    @contextmanager
    def split(self, table: SourceTable, request: Read, most: int) -> Iterator[Split | None]:
        """Each page leads to the next, so an endpoint is one part. The sample's server is for this process alone."""
        schemes = tuple(self.description.schemes.values()) if self.description else ()
        part = partial(_scan_elsewhere, self.spec, self.client.base_url, schemes, self._server, table.detail)
        is_sample = self.identity.startswith("sample://")
        yield None if is_sample else Split([part], partial(_joined, table), self.client.transport.pace)

    def _spelled(self, path: str) -> str:
        """A path as the spec spells it, so that /prizes, prizes and /prizes/ are one table."""
        if "://" in path:
            raise ContractError(f"An endpoint is a path below `base_url`, such as /items, and not {shown(path)}.")
        route, mark, query = path.partition("?")
        route = "/" + route.lstrip("/")
        if self.description and not PLACEHOLDER.search(template := self.description.template(route)):
            route = template
        return route + mark + query

    def _names(self, paths: list[str]) -> dict[str, str]:
        """Each path's table. Where two would clash the spec's order decides, whichever of them are read."""
        names: dict[str, str] = {}
        taken: set[str] = set()
        for path in dict.fromkeys([*(self.description.paths if self.description else ()), *paths]):
            # A template such as /users/{id} is rarely read, and must not push a plain path off its name.
            if path in paths or not PLACEHOLDER.search(path):
                names[path] = unclaimed(snake_case(path.partition("?")[0].strip("/") or "items"), taken)
                taken.add(names[path])
        return names

    def _endpoint(self, name: str, path: str, options: EndpointOptions) -> Endpoint:
        route, _, own = self._spelled(path).partition("?")
        query = {key: tuple(values) for key, values in (self._base_query | parse_qs(own)).items()} | options.params
        operation = Operation(route)
        if self.description:
            operation = replace(self.description.operation(self.description.template(route), options.items), path=route)
        for placeholder in PLACEHOLDER.findall(route):
            if len(query.get(placeholder, ())) != 1:
                raise ContractError(
                    f"{route} needs a value for {{{placeholder}}}. Write it into the path, or under `params`."
                )
            route = route.replace(f"{{{placeholder}}}", quote(query.pop(placeholder)[0], safe=""))
        if "$count" in operation.query:
            query.setdefault("$count", ("true",))
        return Endpoint(name, self.client.base_url + route, operation, options, query)


def _matches(patterns: Sequence[str], path: str, name: str) -> bool:
    return any(fnmatchcase(text, pattern.strip("/")) for pattern in patterns for text in (path.strip("/"), name))


def _cursor_notes(cursor: str | None, param: str | None, operation: Operation) -> list[str]:
    if cursor and not param:
        return [f"Every item is read: `cursor: {cursor}` needs `cursor_param`, the query parameter that filters by it."]
    if param and not cursor:
        return [f"Every item is read: `cursor_param: {param}` needs `cursor`, the column whose value it is sent."]
    if param and operation.query and param not in operation.query:
        advice = suggestion(param, operation.query)
        return [f"The spec has no parameter '{param}' for {operation.path}, so the server may ignore it.{advice}"]
    return []


def _transport(spec: SourceSpec) -> Transport:
    return Transport(spec.rps, spec.timeout, spec.retry_max, trust_cert=bool(spec.trust_cert))


def _scan_elsewhere(
    spec: SourceSpec,
    base_url: str,
    schemes: Sequence[Object],
    server: str,
    described: Described,
    request: Read,
    sink: Sink,
) -> Ending:
    with closing(_transport(spec)) as transport:
        transport.pace = request.pace or transport.pace
        return _scan(Client(transport, spec, base_url, schemes), server, described, request, sink)


def _scan(client: Client, server: str, described: Described, request: Read, sink: Sink) -> Ending:
    try:
        return Scan(client, described, request, sink).run()
    except RefusedError as error:
        prefix = urlsplit(server).path.rstrip("/")
        if error.status == 404 and not client.base_url.endswith(prefix):
            raise StagepostError(f"{error} By the spec, `base_url` ends in {prefix}.") from None
        raise


def _joined(table: SourceTable, endings: Sequence[Ending]) -> Ending:
    (ending,) = endings
    return replace(ending, table=ending.table and replace(ending.table, notes=table.notes, detail=table.detail))


def _description(spec: SourceSpec, contract: Contract, transport: Transport) -> Description | None:
    if not spec.openapi:
        return None
    if not spec.openapi.startswith(("http://", "https://")):
        return Description(SpecFile.open(contract.project / spec.openapi))
    is_home = spec.base_url and origin(spec.base_url) == origin(spec.openapi)
    # How a key is sent is not known until the spec has been read.
    options = spec.model_copy(update={"client_id": None, "api_key": spec.api_key if spec.api_key_header else None})
    client = Client(transport, options if is_home else SourceSpec.model_construct(), spec.openapi, ())
    return Description(SpecFile(client.get(spec.openapi, (), {}, Event()).body, shown(spec.openapi)))


def _base_url(spec: SourceSpec, description: Description | None) -> str:
    address = (spec.base_url or "").strip()
    server = description.server if description else ""
    try:
        if not address and "://" in (spec.openapi or ""):
            address = joined(spec.openapi or "", server or "/")
            if origin(address) != origin(spec.openapi or "") and (spec.api_secrets() or spec.headers):
                raise ContractError(
                    f"The spec puts the API at {shown(address)}. To send it credentials, give that as `base_url`."
                )
        if not address and "://" not in server:
            example = f"https://example.org{server if server.startswith('/') else ''}"
            raise ContractError(f"The API's address is missing. Give `base_url` (--base-url), as in {example}.")
        origin(address or server)
    except (StagepostError, ValueError) as error:
        raise ContractError(str(error)) from None
    return address or server
