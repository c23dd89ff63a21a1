"""Show a scene folder with ground truth in RViz. Closing the window ends the launch."""

from ament_index_python.packages import get_package_share_path

from bidcd.capture.network import tf_remappings
from bidcd.config.graph import GraphOptions
from bidcd.ros.collection_node import NAMESPACE
from bidcd.ros.environment import large_images
from bidcd.ros.launching import launch_description, node_parameters, supervised
from bidcd.ros.scene_display import base_frame_of
from bidcd.ros.viewer import ViewerOptions, open_fused_scene


def generate_launch_description():
    return launch_description(GraphOptions, ViewerOptions, ["bidcd/viewer"], viewer_nodes)


def viewer_nodes(graph, options):
    base_frame = base_frame_of(open_fused_scene(options.scene))
    layout = get_package_share_path("bidcd") / "config" / "inspect.rviz"
    clock = {"use_sim_time": graph.use_sim_time}
    viewer = supervised(
        package="bidcd",
        executable="viewer",
        namespace=graph.namespace + NAMESPACE,
        parameters=[node_parameters(options), clock],
        remappings=tf_remappings(graph),
        additional_env=large_images(),
    )
    rviz = supervised(
        package="rviz2",
        executable="rviz2",
        namespace=graph.namespace or "/",
        parameters=[clock],
        remappings=tf_remappings(graph),
        arguments=["-d", str(layout), "-f", base_frame],
    )
    return [viewer, rviz]
