"""What a spec says about an API: its address, its lists, their paging, and how to sign in."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from stagepost.core.errors import ContractError
from stagepost.core.names import suggestion
from stagepost.sources.openapi import vocabulary
from stagepost.sources.openapi.schemas import Schemas
from stagepost.sources.openapi.spec_file import Object, SpecFile, as_list, as_object, as_text, is_true
from stagepost.sources.unpack.document import ID_NAMES, Keys, choose_list, dotted
from stagepost.sources.unpack.shape import snake_case

PLACEHOLDER = re.compile(r"\{([^{}]+)\}")


@dataclass(frozen=True)
class Operation:
    """A GET. One that no spec describes has only its path."""

    path: str
    query: Mapping[str, Object] = field(default_factory=dict)
    """Each query parameter with its schema's keys."""
    items: Keys | None = None
    item_schemas: Sequence[Object] = ()
    key_hints: tuple[str, ...] = ()
    paged: bool = False
    says_next: bool = False
    """Whether a reply names the next page, if there is one."""
    security: tuple[Object, ...] = ()


class Description:
    def __init__(self, spec: SpecFile) -> None:
        self.spec = spec
        self.schemas = Schemas(spec)
        items = ((path, spec.follow(item)) for path, item in spec.root["paths"].items() if path.startswith("/"))
        self._paths: dict[str, Object] = {path: item for path, item in items if isinstance(item.get("get"), dict)}

    @property
    def paths(self) -> list[str]:
        return list(self._paths)

    @property
    def server(self) -> str:
        """The first server's address, which may be only a path."""
        root = self.spec.root
        if "swagger" in root:
            schemes, host = as_list(root.get("schemes")), as_text(root.get("host"))
            scheme = "http" if "http" in schemes and "https" not in schemes else "https"
            return (host and f"{scheme}://{host}") + as_text(root.get("basePath"))
        server = as_object(next(iter(as_list(root.get("servers"))), None))
        variables = as_object(server.get("variables"))
        return PLACEHOLDER.sub(
            lambda match: as_text(as_object(variables.get(match[1])).get("default")), as_text(server.get("url"))
        )

    @property
    def schemes(self) -> dict[str, Object]:
        root = self.spec.root
        named = as_object(root.get("securityDefinitions") or as_object(root.get("components")).get("securitySchemes"))
        return {name: self.spec.follow(scheme) for name, scheme in named.items()}

    def paged_lists(self, given: Mapping[str, object]) -> list[str]:
        """The paged lists that need no parameter beyond those given."""
        found = []
        for path in self._paths:
            if set(PLACEHOLDER.findall(path)) <= given.keys():
                operation = self.operation(path)
                needed = {name for name, part in operation.query.items() if is_true(part.get("required"))}
                if operation.paged and not any(vocabulary.needs_a_value(name) for name in needed - given.keys()):
                    found.append(path)
        return found

    def template(self, path: str) -> str:
        """The spec's own spelling of a path, in which a user may have filled in the {names}."""
        if path in self._paths:
            return path
        for template in sorted(self._paths, key=lambda template: template.count("{")):
            steps, given = template.strip("/").split("/"), path.strip("/").split("/")
            if len(steps) == len(given) and all(map(_step_matches, steps, given)):
                return template
        raise ContractError(f"{self.spec.label} has no GET {path}.{suggestion(path, self._paths)}")

    def operation(self, template: str, items: str | None = None) -> Operation:
        item = self._paths[template]
        get = item["get"]
        parameters = map(self.spec.follow, as_list(item.get("parameters")) + as_list(get.get("parameters")))
        query = {
            as_text(part.get("name")): self.spec.follow(part.get("schema")) | part
            for part in parameters
            if part.get("in") == "query"
        }
        reply = self._reply(get)
        body = _json_schemas(reply)
        fields = self._fields(body, ())
        merged = {keys: self.schemas.merge(schemas) for keys, schemas in fields.items()}
        lists = {keys: bool(self.schemas.merge(of.elements).properties) for keys, of in merged.items() if of.is_array}
        top = merged[()].properties
        is_item = any(name.lower() in ID_NAMES for name in top) and not vocabulary.speaks_of_pages(top)
        if items:
            keys: Keys | None = dotted(items, merged[()].properties)
        else:
            keys = () if () in lists else None if is_item else choose_list(lists, snake_case(template))
        says_next = "link" in map(str.lower, as_object(reply.get("headers"))) or any(
            vocabulary.is_next(place) for place in fields
        )
        # Where a reply is left undescribed, its paging parameters are the only sign of a list.
        undescribed = bool(body) and not lists and len(merged[()].properties) < 2
        names = self.schemes
        required = as_list(get.get("security", self.spec.root.get("security")))
        return Operation(
            template,
            query,
            keys,
            body if keys is None and is_item else merged[keys].elements if keys in lists and keys is not None else (),
            self._key_hints(template),
            paged=(keys is not None or undescribed) and (says_next or vocabulary.is_paged(query)),
            says_next=says_next,
            security=tuple(names[name] for option in required for name in as_object(option) if name in names),
        )

    def _reply(self, get: Object) -> Object:
        replies = as_object(get.get("responses"))
        return self.spec.follow(
            next((replies[code] for code in ("200", "2XX", "206", "default") if code in replies), {})
        )

    def _fields(self, schemas: Sequence[Object], keys: Keys) -> dict[Keys, Sequence[Object]]:
        """The places in a reply's envelope."""
        found = {keys: schemas}
        if len(keys) < 2:
            for name, parts in self.schemas.merge(schemas).properties.items():
                found |= self._fields(parts, (*keys, name))
        return found

    def _key_hints(self, template: str) -> tuple[str, ...]:
        """The names by which the spec asks for one item of this list, as in /people/{name} or /People('{name}')."""
        stem = template.rstrip("/")
        rests = (path[len(stem) :] for path in self._paths if path.startswith(stem))
        return tuple(match[1] for rest in rests if (match := re.fullmatch(r"[/(]'?\{([^{}]+)\}'?[/)]?", rest)))


def _step_matches(step: str, given: str) -> bool:
    start, brace, rest = step.partition("{")
    return given.startswith(start) and given.endswith(rest.rpartition("}")[2]) if brace else step == given


def _json_schemas(reply: Object) -> list[Object]:
    content = as_object(reply.get("content"))
    media = [as_object(part) for kind, part in content.items() if "json" in kind or kind == "*/*"]
    return [part["schema"] for part in (*media[:1], reply) if isinstance(part.get("schema"), dict)]
