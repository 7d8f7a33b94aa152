"""A proxy on loopback that counts requests, and fails some as S3 does."""

import http.client
import itertools
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

_FAULTS = itertools.cycle([(503, "SlowDown"), (400, "ExpiredToken"), (500, "InternalError"), (403, "AccessDenied")])


class _Handler(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def log_message(self, *_):
        pass

    def forward(self):
        server, body = self.server, self.rfile.read(int(self.headers.get("Content-Length", 0)))
        with server.lock:
            server.requests += 1
            fails = server.fails(server.requests, self.path)
        if fails:
            status, code = next(_FAULTS)
            content = f"<Error><Code>{code}</Code></Error>".encode()
            headers = [("Content-Length", str(len(content)))]
        else:
            upstream = http.client.HTTPConnection("127.0.0.1", server.upstream_port)
            upstream.request(self.command, self.path, body or None, dict(self.headers))
            answer = upstream.getresponse()
            status, content = answer.status, answer.read()
            headers = [one for one in answer.getheaders() if one[0].lower() != "transfer-encoding"]
            headers += [("Content-Length", str(len(content)))] * (answer.getheader("Content-Length") is None)
            upstream.close()
        self.send_response_only(status)
        for header in headers:
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(content * (self.command != "HEAD"))

    do_GET = do_HEAD = forward


@contextmanager
def flaky_proxy(upstream_port):
    """Set its `fails` to a function of a request's number and path."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.upstream_port, server.lock, server.requests = upstream_port, threading.Lock(), 0
        server.fails = lambda number, path: False
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
