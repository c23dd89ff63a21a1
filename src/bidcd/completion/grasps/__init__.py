"""The grasp score: grasps are chosen from a depth image, and judged against the truth. See docs/evaluation.md."""
