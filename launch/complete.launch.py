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
    return launch_description(CameraOptions, Parameters, ["completion"], nodes)


def nodes(options, parameters):
    namespace, clock = options.namespace or "/", {"use_sim_time": options.use_sim_time}
    completion = supervised(
        package="bidcd",
        executable="completion",
        namespace=namespace,
        parameters=[node_parameters(parameters), clock],
        additional_env=large_images(),
    )
    if not options.rviz:
        return [completion]
    layout = get_package_share_path("bidcd") / "config" / "complete.rviz"
    frame = optical_frame(parameters.camera or namespace.split("/")[-1])
    arguments = ["-d", str(layout), "-f", frame]
    return [
        completion,
        Node(package="rviz2", executable="rviz2", namespace=namespace, parameters=[clock], arguments=arguments),
    ]
