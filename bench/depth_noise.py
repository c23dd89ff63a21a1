"""The size and the grain of depth noise on a flat surface: the simulated D415's, beside that of real recordings.

python bench/depth_noise.py [--d435 SCENE...] [--d415 IMAGE...]

Each SCENE is a scene folder from a D435 that looks at a table. Each IMAGE is a 720p depth image in millimetres, not
aligned to colour, from a D415 that looks at a wall or a floor.
"""

import argparse
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

import cv2
import numpy as np

from bidcd.geometry.arrays import Array, Depth
from bidcd.geometry.camera import Intrinsics
from bidcd.scenes.folder import SceneFolder
from bidcd.sim.d415 import D415
from bidcd.sim.simulation import SimOptions, Simulation

LAGS_PX = (2, 4, 8, 16, 32)  # in the infrared image
ON_PLANE_PX = 1.0  # of disparity
EDGE_PX = 15
MIN_SHARE = 0.15  # of the image, for a plane or for the overlap of two
SAMPLES = 4000
DEPTH_STEP = 0.001


@dataclass(frozen=True)
class Stereo:
    focal_px: float  # of the infrared imagers, at 720p
    baseline: float


D435_STEREO = Stereo(640.0, 0.050)
D415_STEREO = Stereo(D415().infrared.fx, D415.baseline)


def plane_residual(depth: Depth, intrinsics: Intrinsics, stereo: Stereo) -> Array:
    """Give disparity less that of the largest plane, in pixels; NaN off the plane.

    The fit has square terms too, so that what a depth correction removes does not count as noise.
    """
    rng = np.random.default_rng(0)
    disparity = stereo.focal_px * stereo.baseline / np.where(depth > 0, depth, np.nan)
    x, y = intrinsics.rays[..., 0], intrinsics.rays[..., 1]
    terms = np.stack([np.ones_like(x), x, y, x * x, x * y, y * y], axis=-1)
    sample = rng.choice(np.flatnonzero(depth), SAMPLES)
    basis, values = terms.reshape(-1, 6)[sample].astype(float), disparity.ravel()[sample]

    triples = rng.integers(SAMPLES, size=(200, 3))
    planes = (np.linalg.pinv(basis[triples, :3]) @ values[triples, None])[..., 0]
    inliers = np.abs(planes @ basis[:, :3].T - values) < ON_PLANE_PX
    on_plane = inliers[np.argmax(inliers.sum(axis=1))]
    for _ in range(5):
        fit = np.linalg.lstsq(basis[on_plane], values[on_plane], rcond=None)[0]
        on_plane = np.abs(basis @ fit - values) < ON_PLANE_PX

    residual = disparity - terms @ fit.astype(np.float32)
    is_near = (np.abs(residual) < ON_PLANE_PX).astype(np.uint8)
    is_clear_of_edges = cv2.erode(is_near, np.ones((EDGE_PX, EDGE_PX), np.uint8)) > 0
    return np.where(is_clear_of_edges, residual, np.nan)


def correlation(first: Array, second: Array) -> float:
    """Correlate two images over the pixels that both have; NaN if those are few."""
    shared = np.isfinite(first + second)
    if shared.mean() < MIN_SHARE / 2:
        return float("nan")
    return float(np.corrcoef(first[shared], second[shared])[0, 1])


def noise_by_lag(residual: Array, rounding_variance: float, zoom: float) -> Array:
    """Give the root of the semivariogram at each lag: the deviation between pixels that far apart, over √2.

    It rises until the noise is uncorrelated, and there equals its σ. A wall that is not flat hardly shows in it.
    """
    halved_squares = []
    for lag in np.rint(zoom * np.array(LAGS_PX)).astype(int):
        along_rows = residual[::4, lag:] - residual[::4, :-lag]
        along_columns = residual[lag:, ::4] - residual[:-lag, ::4]
        halved_squares.append((np.nanmean(along_rows**2) + np.nanmean(along_columns**2)) / 4)
    return np.sqrt(np.maximum(np.array(halved_squares) - rounding_variance, 0))


def report(name: str, images: Iterable[tuple[Depth, Intrinsics]], stereo: Stereo) -> list[Array]:
    """Print one row: medians over the images, which must come from one camera."""
    residuals, by_lag = [], []
    for depth, intrinsics in images:
        residual = plane_residual(depth, intrinsics, stereo)
        on_plane = np.isfinite(residual)
        if on_plane.mean() > MIN_SHARE:
            # Rounding to millimetres is taken out, as it is a third of a pixel at 0.4 m and nothing across a room.
            step_px = DEPTH_STEP * stereo.focal_px * stereo.baseline / depth[on_plane] ** 2
            by_lag.append(noise_by_lag(residual, np.mean(step_px**2) / 12, intrinsics.fx / stereo.focal_px))
            residuals.append(residual)
    pairs = combinations([residual[::6, ::6] for residual in residuals], 2)
    fixed_share = np.nanmedian([correlation(first, second) for first, second in pairs])
    noise = " | ".join(f"{value:.2f}" for value in np.median(by_lag, axis=0))
    print(f"| {name} | {len(residuals)} | {noise} | {fixed_share:.0%} |", flush=True)
    return residuals


def simulated(seeds: range) -> Iterable[tuple[Depth, Intrinsics]]:
    """Take depth images of several tables with one camera."""
    camera = Simulation(seeds[0], SimOptions(views=1)).cameras[0]
    for seed in seeds:
        simulation, rng = Simulation(seed, SimOptions(views=2)), np.random.default_rng(seed)
        for flange in simulation.flange_poses:
            yield camera.sensor.shoot(simulation.tracer, camera.true_pose(flange), rng).depth, camera.sensor.colour


def millimetre_image(path: Path) -> tuple[Depth, Intrinsics]:
    return cv2.imread(str(path), cv2.IMREAD_UNCHANGED) / np.float32(1000), D415().infrared


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--d435", type=Path, nargs="+", default=[])
    parser.add_argument("--d415", type=Path, nargs="+", default=[])
    arguments = parser.parse_args()
    print(f"| | Frames | {' | '.join(f'{lag} px apart' for lag in LAGS_PX)} | Fixed in the image |")
    report("Simulated D415", simulated(range(600, 606)), D415_STEREO)
    if arguments.d415:
        report("Real D415", map(millimetre_image, arguments.d415), D415_STEREO)
    for path in arguments.d435:
        report(f"D435, {path.name}", ((frame.reading, frame.intrinsics) for frame in SceneFolder(path)), D435_STEREO)
