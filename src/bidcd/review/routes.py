"""The HTTP routes through which the page reads and changes a dataset."""

from collections.abc import Sequence
from typing import Any, Protocol

from flask import Blueprint, Response, abort, jsonify, request

from bidcd.config.settings import Settings
from bidcd.errors import BidcdError
from bidcd.progress import Progress
from bidcd.review.alternatives import other_preset
from bidcd.review.dataset import Dataset
from bidcd.review.details import legends, scene_details
from bidcd.review.layers import read_layer
from bidcd.review.payloads import colour_png, packed_layer, packed_mesh, thumbnail
from bidcd.review.report import render_report
from bidcd.scenes.folder import SceneFolder
from bidcd.scenes.layout import MESH_FILE
from bidcd.scenes.placed_parts import PartPlace

SCENE = "/scenes/<key>"
BINARY = "application/octet-stream"
REPORT_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; frame-ancestors 'none'"
KEEP_FOR_A_DAY = "private, max-age=86400"  # for an address that names the scene's revision


class Revising(Protocol):
    """The changes that take more than a write to scene.json. `workflows/revising.py`, a layer above, makes them."""

    def fuse_alternative(self, scene: SceneFolder, progress: Progress) -> object: ...
    def switch_to_alternative(self, scene: SceneFolder) -> object: ...
    def discard_alternative(self, scene: SceneFolder) -> object: ...
    def revise_placements(
        self, scene: SceneFolder, remove: Sequence[int], restore: Sequence[PartPlace], progress: Progress
    ) -> object: ...


class Decision(Settings):
    """The arguments of `SceneFolder.curate` that the page may give. `curate` checks their values."""

    decision: str | None = None
    frames: dict[int, bool] | None = None
    unmark: tuple[int, ...] = ()
    lapsed: tuple[str, ...] = ()


class Placements(Settings):
    """The CAD models to take out of a scene, and those to put back."""

    remove: tuple[int, ...] = ()  # indices into its placed parts
    restore: tuple[PartPlace, ...] = ()


def reading_routes(dataset: Dataset) -> Blueprint:
    routes = Blueprint("reading", __name__)

    def requested_result(key: str) -> SceneFolder:
        """Open the scene, or its result with the other preset if the address asks for that."""
        scene = dataset.alternative(key) if "other" in request.args else dataset.scene(key)
        if scene is None:
            raise BidcdError("This scene has no other result.")
        return scene

    @routes.get("/legends")
    def all_legends() -> dict[str, Any]:
        return legends()

    @routes.get("/scenes")
    def outlines() -> Response:
        response = jsonify(name=dataset.folder.name, scenes=dataset.outlines())
        response.headers["Cache-Control"] = "no-cache"
        response.add_etag()
        response.make_conditional(request)
        return response

    @routes.get(SCENE)
    def details(key: str) -> dict[str, Any]:
        return _details(dataset, key)

    @routes.get(f"{SCENE}/report")
    def report(key: str) -> Response:
        return Response(render_report(dataset.scene(key)), headers={"Content-Security-Policy": REPORT_POLICY})

    @routes.get(f"{SCENE}/mesh")
    def mesh(key: str) -> Response:
        return Response(packed_mesh(requested_result(key).path / MESH_FILE), mimetype=BINARY)

    @routes.get(f"{SCENE}/frames/<int:frame_id>/thumbnail")
    def frame_thumbnail(key: str, frame_id: int) -> Response:
        content = thumbnail(dataset.path(key), frame_id)
        return Response(content, mimetype="image/jpeg", headers={"Cache-Control": KEEP_FOR_A_DAY})

    @routes.get(f"{SCENE}/frames/<int:frame_id>/colour")
    def colour(key: str, frame_id: int) -> Response:
        return Response(colour_png(dataset.scene(key), frame_id), mimetype="image/png")

    @routes.get(f"{SCENE}/frames/<int:frame_id>/<name>")
    def layer(key: str, frame_id: int, name: str) -> Response:
        return Response(packed_layer(read_layer(requested_result(key), frame_id, name)), mimetype=BINARY)

    return routes


def changing_routes(dataset: Dataset, revising: Revising) -> Blueprint:
    """Make the routes that change a scene. Each needs the `revision` that was shown, and gives the new details."""
    routes = Blueprint("changing", __name__)

    @routes.before_request
    def require_json() -> None:
        if not isinstance(request.json, dict):
            abort(400)

    def revision() -> str:
        return request.args.get("revision", "")

    @routes.post(f"{SCENE}/curation")
    def decide(key: str) -> dict[str, Any]:
        decision = Decision.checked(request.json, "The decision")
        dataset.decide(key, revision(), decision.model_dump(exclude_unset=True))
        return _details(dataset, key)

    @routes.post(f"{SCENE}/retry")
    def retry(key: str) -> dict[str, Any]:
        if dataset.alternative(key):
            raise BidcdError("This scene already has a result with the other preset.")
        title = f"Fusing with {other_preset(dataset.scene(key).info)}"
        dataset.start(key, revision(), title, revising.fuse_alternative)
        return _details(dataset, key)

    @routes.post(f"{SCENE}/switch")
    def switch(key: str) -> dict[str, Any]:
        dataset.change(key, revision(), revising.switch_to_alternative)
        return _details(dataset, key)

    @routes.post(f"{SCENE}/discard")
    def discard(key: str) -> dict[str, Any]:
        dataset.change(key, revision(), revising.discard_alternative)
        return _details(dataset, key)

    @routes.post(f"{SCENE}/placements")
    def placements(key: str) -> dict[str, Any]:
        asked = Placements.checked(request.json, "The placements")

        def revise(scene: SceneFolder, progress: Progress) -> None:
            revising.revise_placements(scene, asked.remove, asked.restore, progress)

        title = "Removing a part" if asked.remove else "Putting a part back"
        dataset.start(key, revision(), title, revise)
        return _details(dataset, key)

    return routes


def _details(dataset: Dataset, key: str) -> dict[str, Any]:
    # The outline is read first. If the scene is replaced in between, the page gets the old revision, and a decision
    # on it is refused.
    return dataset.outline(key) | scene_details(dataset.scene(key), dataset.alternative(key))
