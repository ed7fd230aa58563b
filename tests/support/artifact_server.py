"""A stand-in for MLflow's artifact service, which a test can make fail."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

_PREFIX = "/api/2.0/mlflow-artifacts/artifacts"


class _Handler(BaseHTTPRequestHandler):
    def do_PUT(self):
        path = self._get_path()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(self.rfile.read(int(self.headers.get("Content-Length", 0))))
        self._send(200, b"{}")

    def do_GET(self):
        path = self._get_path()
        if any(text in str(path) for text in self.server.failing_paths):
            self._send(503, b"unavailable")
        elif urlsplit(self.path).query:
            children = path.iterdir() if path.is_dir() else ()
            files = [{"path": child.name, "is_dir": child.is_dir()} for child in children]
            self._send(200, json.dumps({"files": files}).encode())
        elif path.is_file():
            self._send(200, path.read_bytes())
        else:
            self._send(404, b"{}")

    def log_message(self, *_):
        pass

    def _get_path(self):
        url = urlsplit(self.path)
        (relative_path,) = parse_qs(url.query).get(
            "path", [unquote(url.path).removeprefix(_PREFIX)]
        )
        return self.server.directory / relative_path.strip("/")

    def _send(self, status, body):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


@contextmanager
def serve_artifacts(directory):
    """Serve `directory`. A GET of a path that contains one of `failing_paths` gets a 503."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.directory, server.failing_paths = directory, []
        server.uri = f"http://127.0.0.1:{server.server_port}{_PREFIX}/experiment"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
