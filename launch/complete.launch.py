"""Complete one camera's depth. Start the camera's driver with align_depth.enable:=true."""

from ament_index_python.packages import get_package_share_path
from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch.conditions import IfCondition
from launch_ros.actions import Node

from bidcd.completion.live import Parameters
from bidcd.messages.topics import optical_frame
from bidcd.ros.environment import large_images
from bidcd.ros.launching import as_text, reject_unknown_arguments, supervised
from launch import LaunchDescription

ARGUMENTS = {
    "namespace": ("/camera/camera", "Where the camera's topics are."),
    **{name: (str(field.default), field.description) for name, field in Parameters.model_fields.items()},
    "rviz": ("false", "Show raw depth beside completed depth."),
}


def nodes(context):
    reject_unknown_arguments(context, ARGUMENTS)
    given = context.launch_configurations
    parameters = as_text({name: given[name] for name in Parameters.model_fields})
    namespace = given["namespace"]
    view = get_package_share_path("bidcd") / "config" / "complete.rviz"
    frame = optical_frame(given["camera"] or namespace.rstrip("/").split("/")[-1])
    return [
        supervised(
            package="bidcd",
            executable="completion",
            namespace=namespace,
            parameters=[parameters],
            additional_env=large_images(),
        ),
        Node(
            package="rviz2",
            executable="rviz2",
            namespace=namespace,
            arguments=["-d", str(view), "-f", frame],
            condition=IfCondition(given["rviz"]),
        ),
    ]


def generate_launch_description():
    declared = [
        DeclareLaunchArgument(name, default_value=default, description=description)
        for name, (default, description) in ARGUMENTS.items()
    ]
    return LaunchDescription([*declared, OpaqueFunction(function=nodes)])
