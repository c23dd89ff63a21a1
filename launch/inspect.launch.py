"""Shows a scene folder with ground truth in RViz."""

from ament_index_python.packages import get_package_share_path
from launch.actions import DeclareLaunchArgument, OpaqueFunction

from bidcd.ros.environment import large_images
from bidcd.ros.launching import as_text, reject_unknown_arguments, supervised
from bidcd.ros.scene_display import base_frame_of
from bidcd.ros.viewer import open_fused_scene
from launch import LaunchDescription


def generate_launch_description():
    scene = DeclareLaunchArgument("scene", description="A scene folder from `bidcd gt` or the fusion node.")
    return LaunchDescription([scene, OpaqueFunction(function=nodes)])


def nodes(context):
    reject_unknown_arguments(context, ["scene"])
    path = context.launch_configurations["scene"]
    layout = get_package_share_path("bidcd") / "config" / "inspect.rviz"
    return [
        supervised(
            package="bidcd", executable="viewer", parameters=[as_text({"scene": path})], additional_env=large_images()
        ),
        supervised(
            package="rviz2",
            executable="rviz2",
            arguments=["-d", str(layout), "-f", base_frame_of(open_fused_scene(path))],
        ),
    ]
