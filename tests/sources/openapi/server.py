"""A real HTTP server on loopback whose replies a test scripts, and items made from a spec."""

import json
import random
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import parse_qsl, urlsplit
from uuid import UUID

DROP = object()
"""As a reply: close the connection without a word."""


@dataclass
class Request:
    path: str
    query: dict
    headers: object
    form: dict
    at: float = field(default_factory=time.monotonic)

    def number(self, name, default=0):
        return int(self.query.get(name, default))


@dataclass
class Reply:
    body: object = b""
    status: int = 200
    headers: dict = field(default_factory=dict)


class Server:
    """`answer(request)` returns JSON data, a Reply or DROP."""

    def __init__(self, tls=None):
        self.requests, self.answer = [], None
        server = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def do_GET(self):
                url = urlsplit(self.path)
                form = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
                request = Request(url.path, dict(parse_qsl(url.query)), self.headers, dict(parse_qsl(form)))
                server.requests.append(request)
                reply = server.answer(request)
                if reply is DROP:
                    self.close_connection = True
                    return
                reply = reply if isinstance(reply, Reply) else Reply(reply)
                body = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
                self.send_response_only(reply.status)
                for name, value in ({"Content-Length": len(body)} | reply.headers).items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(body)

            do_POST = do_GET

        self._http = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._http.handle_error = lambda *_: None  # A client that hangs up is part of several tests.
        if tls:
            self._http.socket = tls.wrap_socket(self._http.socket, server_side=True)
        self.url = f"http{'s' if tls else ''}://127.0.0.1:{self._http.server_port}"
        Thread(target=self._http.serve_forever, args=(0.005,), daemon=True).start()

    def close(self):
        self._http.shutdown()
        self._http.server_close()


def things(count, start=0):
    return [{"id": number, "name": f"thing {number}"} for number in range(start, start + count)]


def by_offset(items, most=1000):
    """Answers as Pure does. `items` is a list, or a list for each path."""

    def answer(request):
        listed = items[request.path] if isinstance(items, dict) else items
        offset, size = request.number("offset"), min(request.number("size", 10), most)
        page = listed[offset : offset + size]
        return {"count": len(listed), "pageInformation": {"offset": offset, "size": size}, "items": page}

    return answer


def spec_of(properties=None, paths=("/things",), parameters=("size", "offset"), **more):
    """A spec of lists in Pure's style."""
    item = {"properties": {"id": {"type": "integer"}, "name": {"type": "string"}, **(properties or {})}}
    reply = {"properties": {"count": {"type": "integer"}, "items": {"type": "array", "items": item}}}
    get = {
        "parameters": [{"name": name, "in": "query"} for name in parameters],
        "responses": {"200": {"content": {"application/json": {"schema": reply}}}},
    }
    return {"openapi": "3.0.3", "paths": {path: {"get": get} for path in paths}, **more}


class Generator:
    """Items that follow a spec. It reads the spec by itself, so that it can find what the product overlooks."""

    def __init__(self, spec, seed, fullness=1.0):
        self.spec, self.chance, self.fullness = spec, random.Random(seed), fullness

    def resolved(self, schema):
        while "$ref" in schema:
            steps, schema = schema["$ref"].split("/")[1:], self.spec
            for step in steps:
                schema = schema[step]
        return schema

    def items(self, path, count):
        content = self.spec["paths"][path]["get"]["responses"]["200"]["content"]["application/json"]
        schema = self.resolved(content["schema"])["properties"]["items"]["items"]
        return [
            self.value(schema, 0) | {"uuid": self.value({"type": "string", "format": "uuid"}, 0)} for _ in range(count)
        ]

    def properties(self, schema):
        schema = self.resolved(schema)
        inherited = {key: part for base in schema.get("allOf", ()) for key, part in self.properties(base).items()}
        return inherited | schema.get("properties", {})

    def value(self, schema, depth):
        chance, schema = self.chance, self.resolved(schema)
        variants = [{"$ref": name} for name in schema.get("discriminator", {}).get("mapping", {}).values()]
        if variants := variants or schema.get("oneOf"):
            schema = self.resolved(chance.choice(variants))
        kind = schema.get("type")
        if kind == "array":
            return [self.value(schema["items"], depth) for _ in range(chance.choice((1, 1, 2)) if depth < 3 else 1)]
        if isinstance(other := schema.get("additionalProperties"), dict):
            return {locale: self.value(other, depth + 1) for locale in ("en_GB", "da_DK")}
        if kind in ("object", None):
            chosen = [pair for pair in self.properties(schema).items() if depth < 7 and chance.random() < self.fullness]
            return {key: self.value(part, depth + 1) for key, part in chosen}
        number = chance.randrange(1, 10**6)
        return {
            "integer": number,
            "number": number / 8,
            "boolean": number % 2 == 0,
            "date": f"20{number % 30:02}-03-04",
            "date-time": f"20{number % 30:02}-03-04T05:06:07+00:00",
            "uuid": str(UUID(int=chance.getrandbits(128), version=4)),
            "string": f'Łódź "{number}"' if number % 5 == 0 else f"text {number}",
        }[schema["format"] if kind == "string" and schema.get("format") in ("date", "date-time", "uuid") else kind]
