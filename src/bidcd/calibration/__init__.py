"""Hand-eye and depth scale calibration, from a recording of a printed board."""
