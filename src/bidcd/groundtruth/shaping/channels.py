"""The shape network's channels, in the order that its weights need.

A gap is how many voxels a view's reading lies behind the voxel. A mirrored reading is one of the support where colour
shows something in front of it. Such readings count only where a channel says so. The thresholds are in evidence.py.
"""

# Inputs that are the square root of a share of the views that have the voxel in their image.
NEAR = 0  # the gap is within NEAR_GAP
NEAR_OFF_EDGE = 1  # the same, away from depth edges
NEAR_MIRRORED = 2  # the same, for mirrored readings
HIT = 3  # the gap is within HIT_GAP
FREE = 4  # the gap is over NEAR_GAP
FREE_OFF_EDGE = 5  # the gap is over HIT_GAP, away from depth edges
FREE_MIRRORED = 6  # the gap is over HIT_GAP, for mirrored readings
JUST_HIDDEN = 7  # any reading, mirrored or not, lies a little in front of the voxel
HOLE = 8
OUTSIDE_SILHOUETTE = 9
INSIDE_SILHOUETTE = 10

# Inputs that are the mean gap of the views in one of those shares.
MEAN_NEAR_GAP = 11
MEAN_NEAR_GAP_OFF_EDGE = 12
MEAN_HIT_GAP = 13

# Inputs from the views in which no reading hides the voxel.
MEAN_BRIGHTNESS = 14
BRIGHTNESS_DEVIATION = 15
MEAN_CONTRAST = 16
CONTRAST_AT_EDGES = 17  # of depth
UNHIDDEN = 18  # the share of such views

# Inputs that are signed distances, negative inside.
STRICT_HULL = 19  # to the visual hull
ROBUST_HULL = 20  # to the visual hull without the one view that carves most

VIEW_COUNT = 21
HEIGHT = 22  # above the support
FINE_HEIGHT = 23  # the same on a finer scale, which saturates sooner

INPUT_CHANNELS = 24

# Outputs.
DISTANCE = 0  # signed, negative inside
PART_LOGIT = 1

OUTPUT_CHANNELS = 2
