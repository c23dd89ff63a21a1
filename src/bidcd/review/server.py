"""The review page's web server, which answers only its own page, on loopback."""

import logging
import socket
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from flask import Flask, Response, abort, request, send_file
from werkzeug.serving import BaseWSGIServer, make_server

from bidcd.errors import BidcdError
from bidcd.review.dataset import Dataset
from bidcd.review.routes import Revising, changing_routes, reading_routes

HOST = "127.0.0.1"
USUAL_PORT = 8642  # so that open pages and links outlive a restart
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def review_server(dataset: Dataset, revising: Revising, port: int | None = None) -> BaseWSGIServer:
    """Make the server. Without a `port`, it takes the usual one if that is free, and otherwise any."""
    logging.getLogger("werkzeug").setLevel(logging.WARNING)
    app = Flask(__name__, static_folder="page", static_url_path="")
    app.config["TRUSTED_HOSTS"] = [HOST, "localhost"]  # another site's name may be made to resolve here
    app.json.sort_keys = False  # type: ignore[attr-defined]
    _add_request_hooks(app)
    app.add_url_rule("/", "page", lambda: app.send_static_file("index.html"))
    app.add_url_rule("/k3d.js", "k3d", lambda: send_file(_k3d_bundle()))
    app.register_blueprint(reading_routes(dataset))
    app.register_blueprint(changing_routes(dataset, revising))
    with _listen(port) as listener:
        _, bound_port = listener.getsockname()
        return make_server(HOST, bound_port, app, threaded=True, fd=listener.fileno())


def _listen(port: int | None) -> socket.socket:
    if port is None:
        with suppress(OSError):
            return socket.create_server((HOST, USUAL_PORT))
    return socket.create_server((HOST, port or 0))


def _k3d_bundle() -> Path:
    """Find the script through which K3D gives the page three.js. Importing K3D would load Jupyter's widgets."""
    package = find_spec("k3d")
    if package is None or package.origin is None:
        raise BidcdError("The 3D view needs the Python package k3d. Install bidcd again.")
    return Path(package.origin).parent / "static" / "standalone.js"


def _add_request_hooks(app: Flask) -> None:
    """Refuse requests from other sites, add the security headers, and send errors as JSON."""

    @app.before_request
    def refuse_other_origins() -> None:
        if request.origin not in (None, f"http://{request.host}"):
            abort(403)
        is_from_another_site = request.headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin")
        # A shared link comes from another site. That is safe: the page holds no data, and opening it changes none.
        follows_link = request.path == "/" and request.headers.get("Sec-Fetch-Dest") == "document"
        if is_from_another_site and not follows_link:
            abort(403)

    @app.after_request
    def add_headers(response: Response) -> Response:
        for name, value in HEADERS.items():
            response.headers.setdefault(name, value)
        return response

    @app.errorhandler(BidcdError)
    @app.errorhandler(OSError)
    def send_error(error: Exception) -> tuple[dict[str, str], int]:
        return {"error": str(error)}, 409
