"""What the words and figures of the page and the report mean."""

GLOSSARY = {
    "Passed": "The quality check found nothing. Training uses the scene unless you reject it.",
    "Suspect": "The check found something that was corrected or may be harmless. Training uses the scene unless you "
    "reject it.",
    "Failed": "The check found that the ground truth is likely wrong. Training leaves the scene out unless you "
    "accept it.",
    "Preset": "Lenient keeps every surface that one view measured. Strict filters harder and needs three views, "
    "which removes stray pieces but leaves more holes.",
    "Parts within 2 mm": "The share of the parts' pixels whose ground truth is that close to the real surface. It is "
    "estimated without truth, and cannot know of a part that is missing altogether.",
    "Depth confirmed": "The share of the camera's readings that lie on a surface which another view measured too.",
    "Inner holes": "The share of the image that shows the workspace but has no ground truth.",
    "Raw holes": "The share of the image that shows the workspace but has no reading from the camera.",
    "Readings mended": "The share of the workspace where ground truth replaces a hole, or a reading that other views "
    "deny.",
    "Readings spoiled": "The share of the workspace where ground truth lacks or contradicts a reading that other "
    "views confirm.",
    "Pose error": "How far the camera really was from where the robot and the camera's usual mount put it. Ground "
    "truth uses the real pose.",
    "Mount error": "How far the camera's mount is from its hand-eye calibration. It is corrected in this scene.",
    "Depth error": "How much too long the camera read in the middle of its image (scale), and how much that changes "
    "towards the side (tilt), beyond its calibration. It is corrected in this scene.",
    "Pairs registered": "How many of the pairs of views that were compared could be aligned.",
    "Method": "With outlines, the parts' silhouettes in colour shape them too. Otherwise only depth does.",
    "Voxel": "The size of the smallest detail that fusion can hold.",
    "Workspace": "The box that gets ground truth, as its x, y and z limits in the base frame.",
    "Known truth": "How close each depth is to the exact depth that came with the scene. A hole counts as not within "
    "2 mm, and the mean error is over pixels that have a value.",
    "Placed parts": "CAD models that stand in for the fused surface. Each figure is the mean distance of that depth "
    "from the model. A large one for fused depth may mean a wrong placement.",
}
