"""`bidcd gt --parts`: how many parts it places and how well, what it invents, and what that costs.

    python bench/known_parts.py FOLDER [SCENE ...] [--seed N] [--scenes 4] [--only accuracy decoys speed scaling]

Seeds are drawn afresh unless you give the first. Simulations stay in FOLDER. Each SCENE is a real scene folder with
depth_true, mask_objects, parts/ and placements.json, such as a TraceBot recording.
"""

import argparse
import json
import random
import resource
import shutil
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import open3d as o3d
from clear_parts import figures
from measure import bidcd
from scipy.spatial.transform import Rotation
from truth_scores import mean_error_mm, share, tally

from bidcd.geometry.mesh import Mesh
from bidcd.geometry.raycasting import Raycaster
from bidcd.geometry.transforms import invert, rigid, transform_points
from bidcd.groundtruth.cad.library import read_model
from bidcd.groundtruth.cad.model import CadModel
from bidcd.groundtruth.cad.placing import place_models
from bidcd.groundtruth.cad.symmetry import find_symmetries
from bidcd.groundtruth.observing import Observer
from bidcd.groundtruth.reconstruction import reconstruct
from bidcd.parallel import no_library_threads, parallel_map
from bidcd.scenes.folder import SceneFolder
from bidcd.scenes.layout import Layer
from bidcd.scenes.meshes import write_mesh
from bidcd.sim.cad_files import cad_parts, write_cad_files
from bidcd.sim.output import write_simulation
from bidcd.sim.parts import built_in_part
from bidcd.sim.simulation import SimOptions, Simulation

LAYOUTS = "table", "bin"
# A placement is wrong if its surface is anywhere further from the true one. Real truth is itself a little off.
MAX_GAP, MAX_REAL_GAP = 0.002, 0.005
BOP_LIMIT = 0.1  # of the diameter: a usual threshold for MSSD
DECOY_LENGTH = 0.8  # of a part's own, along its longest axis
SURFACE_POINTS = 3000
ROUND_STEPS = 720
MODELS = 20


@dataclass(frozen=True)
class Posed:
    model: CadModel
    base_from_part: np.ndarray

    @property
    def mesh(self):
        return self.model.mesh.moved(self.base_from_part)

    @property
    def centre(self):
        return (self.base_from_part @ self.model.part_from_centred)[:3, 3]


def surface_gap(first, second):
    """The Hausdorff distance, which needs no list of symmetries."""
    rng, meshes = np.random.default_rng(0), (first.mesh, second.mesh)
    pairs = zip(meshes, meshes[::-1], strict=True)
    return max(Raycaster(one).distances(other.sampled(SURFACE_POINTS, rng)[0]).max() for one, other in pairs)


def mssd(placed, true):
    """BOP's pose error: the furthest that a vertex is off, under the symmetry that makes this least."""
    symmetries = find_symmetries(true.model)
    turns = np.array([np.eye(4), *symmetries.discrete])
    for axis in symmetries.continuous[:1]:
        angles = np.linspace(0, 2 * np.pi, ROUND_STEPS, endpoint=False)
        centred = rigid(translation=symmetries.centre)
        spins = centred @ rigid(Rotation.from_rotvec(np.outer(angles, axis)).as_matrix()) @ invert(centred)
        turns = (spins[:, None] @ turns).reshape(-1, 4, 4)
    vertices = true.model.mesh.vertices[:: len(true.model.mesh.vertices) // 500 + 1]
    at = transform_points(placed.base_from_part, vertices)
    errors = (np.linalg.norm(transform_points(true.base_from_part @ turn, vertices) - at, axis=1) for turn in turns)
    return min(error.max() for error in errors)


def judged(placed, truth, max_gap=MAX_GAP):
    """Count the right and wrong placements, and list the right ones' pose errors in mm."""
    counts, errors, unfound = Counter(parts=len(truth), placements=len(placed)), [], list(truth)
    for one in placed:
        nearest = sorted(unfound, key=lambda true: np.linalg.norm(true.centre - one.centre))[:2]
        gaps = [surface_gap(one, true) for true in nearest]
        if not gaps or min(gaps) > max_gap:
            counts["wrong"] += 1
            continue
        true = nearest[np.argmin(gaps)]
        unfound = [other for other in unfound if other is not true]
        counts["right"] += 1
        if one.model is true.model:
            errors.append(1000 * mssd(one, true))
            counts["turned"] += errors[-1] > 1000 * BOP_LIMIT * true.model.diameter
        else:
            counts["twin"] += 1
    return counts, errors


def posed(placed):
    return [Posed(placement.shape.model, placement.base_from_part) for placement in placed.placements]


def simulated(folder, layout, seed):
    """A scene of 32 frames, and its parts in `<its path>_parts`."""
    path, simulation = folder / f"{layout}_{seed}", Simulation(seed, SimOptions(views=16, layout=layout, depth_error=0))
    if not path.exists():
        write_cad_files(simulation, Path(f"{path}_parts"))
        write_simulation(simulation, path, "folder")
    return path, simulation


class Labelled(SceneFolder):
    """A simulated scene with ground truth that is made on demand, so that one fusion serves with CAD and without."""

    def __init__(self, path, depth_of):
        super().__init__(path)
        self.depth_of = depth_of

    def read(self, layer, frame_id):
        return self.depth_of(self.frame(frame_id)) if layer is Layer.DEPTH_GT else super().read(layer, frame_id)


@no_library_threads()
def try_scene(path, simulation, with_decoys):
    """Returns counts by what they are of, and pose errors."""
    files = {part: Path(f"{path}_parts", part.name) for part in cad_parts(simulation)}
    truth = [Posed(read_model(file, "mm"), part.base_from_part) for part, file in files.items()]
    frames, workspace = list(SceneFolder(path)), simulation.cell.workspace
    result = reconstruct(frames, workspace=workspace, models=[true.model for true in truth])
    placements, errors = judged(posed(result.placed), truth)
    counts = {"placements": placements}
    for name, one in (("CAD", result), ("fused", replace(result, placed=None))):
        counts[name] = tally(
            Labelled(path, lambda frame, one=one: one.label(frame).depth_gt), Layer.DEPTH_GT, workspace
        )

    if with_decoys:
        shortened = (
            replace(true.model.centred, vertices=true.model.centred.vertices * (1, 1, DECOY_LENGTH)) for true in truth
        )
        views = list(parallel_map(Observer(list(result.views.values()), result.site, result.settings).observe, frames))
        placed = place_models([CadModel("decoy", mesh) for mesh in shortened], result.model, views, result.site)
        counts["decoys"], _ = judged(posed(placed), truth)
    print(f"{path.name}: {placements['right']} of {len(truth)} placed, {placements['wrong']} wrong", flush=True)
    return counts, errors


def print_accuracy(folder, first_seed, scenes, with_decoys):
    for number, layout in enumerate(LAYOUTS):
        totals, errors = defaultdict(Counter), []
        for index in range(scenes):
            scene = simulated(folder, layout, first_seed + 1000 * number + index)
            counts, more_errors = try_scene(*scene, with_decoys and index == 0)
            errors += more_errors
            for name, of_scene in counts.items():
                totals[name].update(of_scene)
        placed = totals["placements"]
        print(
            f"{scenes} {layout}s: {placed['right']} of {placed['parts']} placed, "
            f"{placed['wrong']} of {placed['placements']} wrong, {placed['twin']} as another file of nearly their shape"
        )
        print(
            "  MSSD: median {:.2f} mm, 95th percentile {:.2f}, worst {:.2f}".format(
                *np.percentile(errors, [50, 95, 100])
            )
        )
        print(f"  {placed['turned']} in a nearly symmetric pose, with an MSSD past a tenth of the diameter")
        for name in ("fused", "CAD"):
            print(
                f"  {name}: {share(totals[name], 'parts'):.1%} of parts within 2 mm, mean error "
                f"{mean_error_mm(totals[name], 'parts'):.2f} mm, halo {share(totals[name], 'halo', 'too near'):.2%}, "
                f"{share(totals[name], 'all'):.1%} of all within 2 mm"
            )
        if decoys := totals.get("decoys"):
            print(f"  Given only too short models of {decoys['parts']} parts: {decoys['wrong']} wrong", flush=True)


def print_real(path, folder):
    shutil.rmtree(output := folder / "real" / path.name, ignore_errors=True)
    bidcd("gt", path, "-o", output, "--parts", path / "parts")
    source, result = SceneFolder(path), SceneFolder(output / path.name)
    models = {file.stem: read_model(file, "mm") for file in (path / "parts").iterdir()}
    stated = json.loads((path / "placements.json").read_text())
    truth = [Posed(models[one["part"]], np.array(one["base_from_part_in_metres"])) for one in stated]
    placed = [Posed(models[Path(part.name).stem], part.pose) for part in result.placed_parts]
    counts, errors = judged(placed, truth, MAX_REAL_GAP)
    print(
        f"{path.name}: {counts['right']} of {len(truth)} placed, {counts['wrong']} wrong; MSSD {np.round(errors, 1)} mm"
    )
    print(" ", figures(source, lambda frame_id: result.read(Layer.DEPTH_GT, frame_id)))
    print(" ", edge_figures(source, result), flush=True)


def edge_figures(source, result):
    """A pose that is 1 mm from the reference misses a rim of pixels, and each of those is wrong by centimetres."""
    errors, is_cad = [], []
    for frame_id in source.ids:
        parts = source.read(Layer.MASK_OBJECTS, frame_id)
        errors.append(np.abs(result.read(Layer.DEPTH_GT, frame_id) - source.read(Layer.DEPTH_TRUE, frame_id))[parts])
        is_cad.append(result.read(Layer.MASK_CAD, frame_id)[parts])
    errors, is_cad = 1000 * np.concatenate(errors), np.concatenate(is_cad)
    covered = (
        f"the models cover {is_cad.mean():.1%} of the parts, with a mean error there of {errors[is_cad].mean():.1f}"
    )
    return f"median error {np.median(errors):.1f} mm; {covered} mm"


def library(simulation, folder, count, subdivisions=0):
    """The scene's own parts, and others up to so many models. Each subdivision gives four times the triangles."""
    rng = np.random.default_rng(simulation.seed)
    meshes = [part.mesh for part in cad_parts(simulation)]
    meshes += [built_in_part(rng) for _ in range(count - len(meshes))]
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    triangles = 0
    for number, mesh in enumerate(meshes):
        vertices, corners = o3d.utility.Vector3dVector(1000 * mesh.vertices), o3d.utility.Vector3iVector(mesh.triangles)
        fine = o3d.geometry.TriangleMesh(vertices, corners).subdivide_midpoint(subdivisions)
        write_mesh(folder / f"{number:03d}.ply", Mesh(np.asarray(fine.vertices), np.asarray(fine.triangles)))
        triangles += len(fine.triangles)
    return triangles


def cost(path, simulation, dataset, *options):
    """The whole command's seconds, and its CPU seconds."""

    def cpu_seconds():
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    shutil.rmtree(dataset, ignore_errors=True)
    before, limits = cpu_seconds(), simulation.cell.workspace.limits.ravel()
    seconds, _ = bidcd("gt", path, "-o", dataset, "--workspace", *limits, *options)
    return np.array([seconds, cpu_seconds() - before])


def print_times(folder, layout, seed, libraries):
    path, simulation = simulated(folder, layout, seed)
    dataset, parts = folder / "timed", folder / "timed_parts"
    plain = cost(path, simulation, dataset)
    print("{}, without parts: {:.0f} s, {:.0f} s of CPU".format(path.name, *plain), flush=True)
    for count, subdivisions in libraries:
        triangles = library(simulation, parts, count, subdivisions)
        seconds, cpu = cost(path, simulation, dataset, "--parts", parts) - plain
        placed = len(SceneFolder(dataset / path.name).placed_parts)
        print(
            f"  {count} models, {triangles} triangles: {seconds:+.0f} s, {cpu:+.0f} s of CPU, {placed} placed",
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("real", type=Path, nargs="*", metavar="SCENE")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6, 10**9))
    parser.add_argument("--scenes", type=int, default=4, help="of each layout")
    parser.add_argument("--only", nargs="*", default=["accuracy", "decoys", "speed", "scaling"])
    arguments = parser.parse_args()
    folder, first_seed, wanted = arguments.folder, arguments.seed, arguments.only
    print(f"The first seed is {first_seed}", flush=True)
    for scene in arguments.real:
        print_real(scene, folder)
    if "accuracy" in wanted:
        print_accuracy(folder, first_seed, arguments.scenes, "decoys" in wanted)
    if "speed" in wanted:
        print_times(folder, "bin", first_seed + 1000, [(MODELS, 0)])
    if "scaling" in wanted:
        print_times(folder, "table", first_seed, [(MODELS, 0), (10 * MODELS, 0), (MODELS, 2)])
