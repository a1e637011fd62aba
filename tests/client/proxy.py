"""An unreliable network between the client and the real server."""

import json
import threading
from contextlib import closing
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

# The server does the work, and the client never hears of it.
LOSE_REPLY = object()


def refuse(status, code, retry_after="0"):
    body = json.dumps({"error": {"code": code, "message": "Refused."}})
    return status, {"Retry-After": retry_after}, body.encode()


class Proxy(ThreadingHTTPServer):
    """Each request takes the next of `faults`: LOSE_REPLY or (status, headers, body). The rest pass."""

    def __init__(self, upstream):
        super().__init__(("127.0.0.1", 0), Handler)
        self.upstream = upstream.removeprefix("http://")
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.faults = []
        self.requests = 0
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    def relay(self):
        self.server.requests += 1
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        fault = self.server.faults.pop(0) if self.server.faults else None
        status, headers, body = fault if isinstance(fault, tuple) else self.forward(sent)
        if fault is not LOSE_REPLY:
            self.send_response_only(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

    def forward(self, sent):
        with closing(HTTPConnection(self.server.upstream)) as upstream:
            upstream.request(self.command, self.path, sent, dict(self.headers))
            reply = upstream.getresponse()
            return reply.status, {}, reply.read()

    do_GET = do_POST = do_DELETE = relay
