"""Algorithm 3: one frame's ground truth, from the model."""

from dataclasses import dataclass

from bidcd.config.groundtruth import GroundTruthSettings
from bidcd.geometry.arrays import Array, Depth, Mask, Transform
from bidcd.geometry.frame import Frame
from bidcd.groundtruth.edges import snapped_to_colour
from bidcd.groundtruth.filling import fill_holes
from bidcd.groundtruth.model import Model, Rendering
from bidcd.groundtruth.observing import filtered_depth
from bidcd.groundtruth.site import Site
from bidcd.groundtruth.views import View


@dataclass(frozen=True, eq=False)
class Labels:
    """What fusion says of one frame. Images are at its full size, and depth is in metres, with 0 for none."""

    id: int
    base_from_camera: Transform  # refined
    depth_corrected: Depth  # the reading, less the camera's systematic error
    depth_clean: Depth  # that, after filtering
    depth_gt: Depth
    support: Array  # uint8: how many views agree with each pixel of ground truth; 0 where it was inferred or filled
    in_workspace: Mask
    is_part: Mask


def label_frame(frame: Frame, view: View, model: Model, site: Site, settings: GroundTruthSettings) -> Labels:
    in_workspace = site.in_image(view)
    wanted = in_workspace & ~view.enlarged(view.obstacles)
    seen = seen_in(frame, view, model, settings)
    rendered = seen.depth * wanted
    ground_truth = fill_holes(rendered, frame.rgb, settings) * wanted
    is_rendered = rendered > 0
    support = model.support.take(seen.vertex) * is_rendered
    is_part = model.is_part.take(seen.vertex) & is_rendered
    corrected = view.corrected_depth(frame)
    cleaned = filtered_depth(corrected, view, site, settings)
    return Labels(frame.id, view.pose, corrected, cleaned, ground_truth, support, in_workspace, is_part)


def seen_in(frame: Frame, view: View, model: Model, settings: GroundTruthSettings) -> Rendering:
    """Render the model into a frame, with its edges where colour has them."""
    seen = model.render(view.intrinsics, view.pose)
    return snapped_to_colour(seen, frame.rgb, model.is_clear) if settings.method == "outlines" else seen
