import ctypes

import numpy as np

from bidcd.sim.varied.stereo import StereoCamera, _match

M_PERTURB = -6  # glibc's option to fill newly allocated memory with a pattern


def test_matching_does_not_depend_on_what_was_in_memory():
    def disparities(seed, memory_pattern):
        rng = np.random.default_rng(seed)
        # Unrelated images, whose matches compete in the left-right check.
        pair = rng.integers(0, 256, (2, 64, 200), np.uint8)
        ctypes.CDLL(None).mallopt(M_PERTURB, memory_pattern)
        try:
            return _match(pair, 100.0, StereoCamera.like_a_d415(rng), rng)
        finally:
            ctypes.CDLL(None).mallopt(M_PERTURB, 0)

    for seed in range(12):
        np.testing.assert_array_equal(disparities(seed, 1), disparities(seed, 128))
