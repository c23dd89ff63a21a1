"""Algorithm 3: one frame's ground truth, from the model."""

from dataclasses import dataclass

from bidcd.config.groundtruth import GroundTruthSettings
from bidcd.geometry.arrays import Array, Depth, Mask, Transform
from bidcd.geometry.frame import Frame
from bidcd.groundtruth.edges import snapped_to_colour
from bidcd.groundtruth.filling import fill_holes
from bidcd.groundtruth.model import FusedModel, Rendering
from bidcd.groundtruth.preprocessing import filtered_depth
from bidcd.groundtruth.scene_setup import SceneSetup
from bidcd.groundtruth.views import View


@dataclass(frozen=True, eq=False)
class Labels:
    """One frame's ground truth. Images are at its full size, and depth is in metres, with 0 for none."""

    id: int
    base_from_camera: Transform  # refined
    depth_corrected: Depth  # the reading, less the camera's systematic error
    depth_clean: Depth  # that, after filtering
    depth_gt: Depth
    support: Array  # uint8: how many views agree with each pixel of ground truth; 0 where it was inferred or filled
    in_workspace: Mask
    is_part: Mask


def label_frame(
    frame: Frame, view: View, model: FusedModel, setup: SceneSetup, settings: GroundTruthSettings
) -> Labels:
    """Render the model into a frame and fill its small holes, wherever the workspace is in view and not hidden."""
    in_workspace = setup.workspace_mask(view)
    is_labelled = in_workspace & ~view.enlarged(view.obstacles)
    rendering = render_frame(frame, view, model, settings)
    rendered_depth = rendering.depth * is_labelled
    is_rendered = rendered_depth > 0
    corrected_depth = view.corrected_depth(frame)
    return Labels(
        id=frame.id,
        base_from_camera=view.pose,
        depth_corrected=corrected_depth,
        depth_clean=filtered_depth(corrected_depth, view, setup, settings),
        depth_gt=fill_holes(rendered_depth, frame.rgb, settings) * is_labelled,
        support=model.support.take(rendering.vertex) * is_rendered,
        in_workspace=in_workspace,
        is_part=model.is_part.take(rendering.vertex) & is_rendered,
    )


def render_frame(frame: Frame, view: View, model: FusedModel, settings: GroundTruthSettings) -> Rendering:
    """Render the model into a frame, with its edges where colour has them."""
    rendering = model.render(view.intrinsics, view.pose)
    if settings.method == "outlines":
        return snapped_to_colour(rendering, frame.rgb, model.is_clear)
    return rendering
