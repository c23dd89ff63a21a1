"""Complete one camera's depth. Start the camera's driver with align_depth.enable:=true."""

from ament_index_python.packages import get_package_share_path
from launch_ros.actions import Node
from pydantic import Field

from bidcd.completion.live import Parameters
from bidcd.config.graph import ClockOptions, Namespace
from bidcd.messages.topics import optical_frame
from bidcd.ros.environment import large_images
from bidcd.ros.launching import launch_description, node_parameters, supervised


class CameraOptions(ClockOptions):
    namespace: Namespace = Field("/camera/camera", description="Where the camera's topics are.")
    rviz: bool = Field(False, description="Show raw depth beside completed depth.")


def generate_launch_description():
    return launch_description(CameraOptions, Parameters, ["completion"], camera_nodes)


def camera_nodes(options, parameters):
    namespace = options.namespace or "/"
    clock = {"use_sim_time": options.use_sim_time}
    completion = supervised(
        package="bidcd",
        executable="completion",
        namespace=namespace,
        parameters=[node_parameters(parameters), clock],
        additional_env=large_images(),
    )
    if not options.rviz:
        return [completion]
    camera = parameters.camera or namespace.split("/")[-1]
    return [completion, rviz(namespace, camera, clock)]


def rviz(namespace, camera, clock):
    """Show the camera's depth in its own frame. Closing the window does not end the node."""
    layout = get_package_share_path("bidcd") / "config" / "complete.rviz"
    return Node(
        package="rviz2",
        executable="rviz2",
        namespace=namespace,
        parameters=[clock],
        arguments=["-d", str(layout), "-f", optical_frame(camera)],
    )
