"""A loopback API in Pure's style, whose items and failures a test decides."""

import json
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import parse_qs, urlsplit


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        api, query = self.server, parse_qs(urlsplit(self.path).query)
        offset, size = int(query.get("offset", [0])[0]), int(query.get("size", [10])[0])
        status, content = 200, {"count": len(api.items), "items": api.items[offset : offset + size]}
        api.requests.append((query, dict(self.headers)))
        if api.failure and offset:
            if api.failure == "hang up":
                return
            # Servers do repeat the request in their complaints.
            status, content = api.failure, {"message": f"Refused: {self.path} {self.headers.get('api-key')}"}
        body = json.dumps(content).encode("utf-8")
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        """A test looks at `requests`."""


@contextmanager
def serving(items):
    """Set `failure` to a status or to "hang up", and every page after the first meets it."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as api:
        api.items, api.failure, api.requests = items, None, []
        api.url = f"http://127.0.0.1:{api.server_port}/ws/api"
        Thread(target=api.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield api
        finally:
            api.shutdown()
