"""How many simulated parts `bidcd gt --parts` places, how well, and how often it takes a look-alike for a part.

    python bench/known_parts.py FOLDER [--seed N] [--scenes 4] [--look-alike-scenes 1]

Seeds are drawn afresh unless you give the first. The simulations stay in FOLDER.
"""

import argparse
import random
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
from pose_scores import PosedModel, score_placements
from truth_scores import mean_error_mm, share, tally

from bidcd.groundtruth.cad.library import read_model
from bidcd.groundtruth.cad.model import CadModel
from bidcd.groundtruth.cad.placing import place_models
from bidcd.groundtruth.preprocessing import Preprocessor
from bidcd.groundtruth.reconstruction import reconstruct
from bidcd.parallel import no_library_threads, parallel_map
from bidcd.scenes.folder import SceneFolder
from bidcd.scenes.layout import Layer
from bidcd.sim.cad_files import cad_parts, write_cad_files
from bidcd.sim.output import write_simulation
from bidcd.sim.simulation import SimOptions, Simulation

SEED_OFFSETS = {"table": 0, "bin": 1000}  # of each layout's first scene
MAX_DISTANCE = 0.002  # metres between a right placement's surface and the true one
LOOK_ALIKE_LENGTH = 0.8  # of the part's own, along its longest axis


class LabelledScene(SceneFolder):
    """A simulated scene whose ground truth is rendered on demand, so that one fusion serves with models and without."""

    def __init__(self, path, reconstruction):
        super().__init__(path)
        self.reconstruction = reconstruction

    def read(self, layer, frame_id):
        if layer is Layer.DEPTH_GT:
            return self.reconstruction.label(self.frame(frame_id)).depth_gt
        return super().read(layer, frame_id)


def fresh_seed():
    return random.randrange(10**6, 10**9)


def simulate(folder, layout, seed):
    """Write a scene of 32 frames, and its CAD files into `<its path>_parts`. Returns its path and its simulation."""
    path = folder / f"{layout}_{seed}"
    simulation = Simulation(seed, SimOptions(views=16, layout=layout, depth_error=0))
    if not path.exists():
        write_cad_files(simulation, Path(f"{path}_parts"))
        write_simulation(simulation, path, "folder")
    return path, simulation


def posed_models(placed):
    return [PosedModel(placement.shape.model, placement.base_from_part) for placement in placed.placements]


def look_alike(model):
    shortened = replace(model.centred, vertices=model.centred.vertices * (1, 1, LOOK_ALIKE_LENGTH))
    return CadModel(f"short {model.name}", shortened)


def observations(result, frames):
    """Return the frames as a reconstruction fused them."""
    preprocessor = Preprocessor(list(result.views.values()), result.setup, result.settings)
    return list(parallel_map(preprocessor.preprocess, frames))


@no_library_threads()
def score_scene(path, simulation, with_look_alikes):
    """Return a scene's counts of placements and of pixels, by name, and its pose errors in metres."""
    true_parts = [
        PosedModel(read_model(Path(f"{path}_parts", part.name), "mm"), part.base_from_part)
        for part in cad_parts(simulation)
    ]
    models = [part.model for part in true_parts]
    frames = list(SceneFolder(path))
    workspace = simulation.cell.workspace
    result = reconstruct(frames, workspace=workspace, models=models)

    placements, errors = score_placements(posed_models(result.placed), true_parts, MAX_DISTANCE)
    counts = {
        "placements": placements,
        "fused": tally(LabelledScene(path, replace(result, placed=None)), Layer.DEPTH_GT, workspace),
        "CAD": tally(LabelledScene(path, result), Layer.DEPTH_GT, workspace),
    }
    if with_look_alikes:
        look_alikes = [look_alike(model) for model in models]
        placed = place_models(look_alikes, result.model, observations(result, frames), result.setup)
        counts["look-alikes"], _ = score_placements(posed_models(placed), true_parts, MAX_DISTANCE)
    print(f"{path.name}: {placements['right']} of {len(true_parts)} placed, {placements['wrong']} wrong", flush=True)
    return counts, errors


def print_totals(title, totals, errors):
    placed = totals["placements"]
    print(
        f"{title}: {placed['right']} of {placed['parts']} placed, {placed['wrong']} of {placed['placements']} wrong, "
        f"{placed['other model']} as another file of nearly their shape"
    )
    median, percentile_95, worst = 1000 * np.percentile(errors, [50, 95, 100])
    print(f"  MSSD: median {median:.2f} mm, 95th percentile {percentile_95:.2f}, worst {worst:.2f}")
    print(f"  {placed['nearly symmetric']} in a nearly symmetric pose, with an MSSD past a tenth of the diameter")
    for name in ("fused", "CAD"):
        pixels = totals[name]
        print(
            f"  {name}: {share(pixels, 'parts'):.1%} of parts within 2 mm, "
            f"mean error {mean_error_mm(pixels, 'parts'):.2f} mm, halo {share(pixels, 'halo', 'too near'):.2%}, "
            f"{share(pixels, 'all'):.1%} of all within 2 mm"
        )
    if look_alikes := totals.get("look-alikes"):
        print(f"  Given only too short models of {look_alikes['parts']} parts: {look_alikes['wrong']} wrong")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=fresh_seed())
    parser.add_argument("--scenes", type=int, default=4, help="of each layout")
    parser.add_argument("--look-alike-scenes", type=int, default=1, help="how many of those also get wrong models")
    arguments = parser.parse_args()
    print(f"The first seed is {arguments.seed}", flush=True)

    for layout, seed_offset in SEED_OFFSETS.items():
        totals = defaultdict(Counter)
        all_errors = []
        for index in range(arguments.scenes):
            path, simulation = simulate(arguments.folder, layout, arguments.seed + seed_offset + index)
            counts, errors = score_scene(path, simulation, with_look_alikes=index < arguments.look_alike_scenes)
            all_errors += errors
            for name, of_scene in counts.items():
                totals[name].update(of_scene)
        print_totals(f"{arguments.scenes} {layout}s", totals, all_errors)


if __name__ == "__main__":
    main()
