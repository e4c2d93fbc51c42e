"""A loopback proxy in front of a test's server, which cuts its connections at a chosen point."""

import select
import socket
from contextlib import contextmanager, suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer
from threading import Lock, Thread


class Proxy(ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, server):
        super().__init__((server.host, 0), _Relay)
        self.upstream, self._lock = (server.host, server.port), Lock()
        self.mend()

    def url(self, direct):
        return direct.replace(f":{self.upstream[1]}", f":{self.server_address[1]}")

    def mend(self):
        self.marks, self.when, self.stays_down, self.has_cut = [], None, False, False

    def cut(self, when, *marks, stays_down=False):
        """Cuts a connection once `marks` have passed in that order.

        `when` is "request" or "reply", for the side that sends the last mark, of whose packet only a part arrives;
        or "done", where the server carries out the request and its reply is lost.
        """
        self.marks, self.when, self.stays_down, self.has_cut = list(marks), when, stays_down, False

    def is_due(self, side, data):
        with self._lock:
            if not self.marks or (side == "reply") != (self.when == "reply") or self.marks[0] not in data:
                return False
            del self.marks[0]
            self.has_cut = not self.marks
            return self.has_cut


class _Relay(BaseRequestHandler):
    def handle(self):
        proxy, client = self.server, self.request
        with suppress(OSError), socket.create_connection(proxy.upstream) as server:
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while not (proxy.has_cut and proxy.stays_down):
                for sender in select.select([client, server], [], [], 0.1)[0]:
                    side, receiver = ("request", server) if sender is client else ("reply", client)
                    if not (data := sender.recv(1 << 16)):
                        return
                    if not proxy.is_due(side, data):
                        receiver.sendall(data)
                    elif proxy.when == "done":
                        server.sendall(data)
                        server.recv(1)
                        return
                    else:
                        receiver.sendall(data[: len(data) // 2])
                        return


@contextmanager
def proxy_to(server):
    with Proxy(server) as proxy:
        Thread(target=proxy.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield proxy
        finally:
            proxy.shutdown()
