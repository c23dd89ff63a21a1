"""The review page's web server, which answers only its own page, on loopback."""

import logging
from typing import Any

from flask import Flask, Response, abort, request
from werkzeug.serving import BaseWSGIServer, make_server

from bidcd.errors import BidcdError
from bidcd.review.dataset import Dataset
from bidcd.review.report import data_url

HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
PICTURE_WIDTH = 1280


def review_server(dataset: Dataset, port: int = 0) -> BaseWSGIServer:
    logging.getLogger("werkzeug").setLevel(logging.WARNING)
    app = Flask(__name__, static_folder="page", static_url_path="")
    app.config["TRUSTED_HOSTS"] = ["127.0.0.1", "localhost"]  # another site's name may be made to resolve here
    app.json.sort_keys = False  # type: ignore[attr-defined]
    _guard(app)
    _route(app, dataset)
    return make_server("127.0.0.1", port, app, threaded=True)


def _guard(app: Flask) -> None:
    @app.before_request
    def refuse_other_origins() -> None:
        if request.origin not in (None, f"http://{request.host}"):
            abort(403)
        if request.headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin"):
            abort(403)

    @app.after_request
    def add_headers(response: Response) -> Response:
        response.headers.update(HEADERS)
        return response

    @app.errorhandler(BidcdError)
    @app.errorhandler(OSError)
    def explain(error: Exception) -> tuple[dict[str, str], int]:
        return {"error": str(error)}, 409


def _route(app: Flask, dataset: Dataset) -> None:
    scene = "/scenes/<key>"

    @app.get("/")
    def page() -> Response:
        return app.send_static_file("index.html")

    @app.get("/scenes")
    def outlines() -> list[dict[str, Any]]:
        return [dataset.outline(key) for key in dataset.paths]

    @app.get(scene)
    def details(key: str) -> dict[str, Any]:
        return dataset.details(key)

    @app.get(f"{scene}/mesh")
    def mesh(key: str) -> Response:
        return Response(dataset.mesh(key), mimetype="application/octet-stream")

    @app.get(f"{scene}/frames/<int:frame_id>")
    def pictures(key: str, frame_id: int) -> dict[str, str]:
        return {title: data_url(picture, PICTURE_WIDTH) for title, picture in dataset.pictures(key, frame_id).items()}

    @app.get(f"{scene}/frames/<int:frame_id>/depth")
    def depths(key: str, frame_id: int) -> dict[str, float]:
        return dataset.depths_at(key, frame_id, *(request.args.get(axis, 0.0, type=float) for axis in "xy"))

    @app.post(f"{scene}/curation")
    def decide(key: str) -> dict[str, Any]:
        if not (isinstance(changes := request.json, dict) and isinstance(changes.get("frames", {}), dict)):
            abort(400)
        revision = request.args.get("revision", "")
        dataset.decide(key, revision, changes)
        return dataset.details(key)

    @app.post(f"{scene}/retry")
    def retry(key: str) -> dict[str, Any]:
        dataset.retry(key)
        return dataset.details(key)
