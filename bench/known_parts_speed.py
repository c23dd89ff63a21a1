"""The time that `--parts` adds to `bidcd gt`, as the models and their triangles grow in number.

    python bench/known_parts_speed.py FOLDER [--seed N]

The seed is drawn afresh unless you give it. The simulations stay in FOLDER. Use an idle machine.
"""

import argparse
import resource
import shutil
from pathlib import Path

import numpy as np
import open3d as o3d
from known_parts import SEED_OFFSETS, fresh_seed, simulate
from measure import bidcd

from bidcd.geometry.mesh import Mesh
from bidcd.scenes.folder import SceneFolder
from bidcd.scenes.meshes import write_mesh
from bidcd.sim.cad_files import cad_parts
from bidcd.sim.parts import built_in_part

# For each layout: the number of models, and how often each is subdivided into four times the triangles.
LIBRARIES = {"bin": [(20, 0)], "table": [(20, 0), (200, 0), (20, 2)]}


def subdivided(mesh, times):
    vertices = o3d.utility.Vector3dVector(mesh.vertices)
    triangles = o3d.utility.Vector3iVector(mesh.triangles)
    fine = o3d.geometry.TriangleMesh(vertices, triangles).subdivide_midpoint(times)
    return Mesh(np.asarray(fine.vertices), np.asarray(fine.triangles))


def write_library(simulation, folder, model_count, subdivisions):
    """Write the scene's own parts, and random others up to `model_count`. Returns the number of triangles."""
    rng = np.random.default_rng(simulation.seed)
    meshes = [part.mesh for part in cad_parts(simulation)]
    meshes += [built_in_part(rng) for _ in range(model_count - len(meshes))]
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    triangle_count = 0
    for number, mesh in enumerate(meshes):
        in_mm = subdivided(Mesh(1000 * mesh.vertices, mesh.triangles), subdivisions)
        write_mesh(folder / f"{number:03d}.ply", in_mm)
        triangle_count += len(in_mm.triangles)
    return triangle_count


def child_cpu_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def time_gt(path, simulation, dataset, *options):
    """Return the seconds of a whole `bidcd gt`, and its CPU seconds."""
    shutil.rmtree(dataset, ignore_errors=True)
    cpu_before = child_cpu_seconds()
    seconds, _ = bidcd("gt", path, "-o", dataset, "--workspace", *simulation.cell.workspace.limits.ravel(), *options)
    return seconds, child_cpu_seconds() - cpu_before


def print_times(folder, layout, seed):
    path, simulation = simulate(folder, layout, seed)
    dataset = folder / "timed"
    library = folder / "timed_parts"
    plain_seconds, plain_cpu = time_gt(path, simulation, dataset)
    print(f"{path.name}, without parts: {plain_seconds:.0f} s, {plain_cpu:.0f} s of CPU", flush=True)
    for model_count, subdivisions in LIBRARIES[layout]:
        triangle_count = write_library(simulation, library, model_count, subdivisions)
        seconds, cpu = time_gt(path, simulation, dataset, "--parts", library)
        placed_count = len(SceneFolder(dataset / path.name).placed_parts)
        print(
            f"  {model_count} models, {triangle_count} triangles: {seconds - plain_seconds:+.0f} s, "
            f"{cpu - plain_cpu:+.0f} s of CPU, {placed_count} placed",
            flush=True,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=fresh_seed())
    arguments = parser.parse_args()
    print(f"The first seed is {arguments.seed}", flush=True)
    for layout in LIBRARIES:
        print_times(arguments.folder, layout, arguments.seed + SEED_OFFSETS[layout])


if __name__ == "__main__":
    main()
