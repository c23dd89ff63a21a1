from typing import Annotated, Literal

import typer

from bidcd.cli.console import DepthErrorMultiple, Output, Seed, Views
from bidcd.errors import BidcdError


def register(app: typer.Typer) -> None:
    app.command()(collect)


def collect(
    output: Output,
    sim: Annotated[bool, typer.Option("--sim", help="Simulate the arm and the cameras. This is required.")] = False,
    scenes: Annotated[int, typer.Option(min=1, help="How many scenes to collect. A resumed one counts.")] = 1,
    views: Views = None,
    seed: Seed = 0,
    layout: Annotated[
        Literal["table", "bin", "board"],
        typer.Option(help="Parts apart on the table, parts piled in a bin, or the calibration board."),
    ] = "table",
    width: Annotated[
        int | None, typer.Option(min=160, max=1920, help="The images' width in pixels. [default: the cell's]")
    ] = None,
    depth_error: DepthErrorMultiple = 1.0,
    fusion: Annotated[bool, typer.Option(help="Fuse each scene into ground truth.")] = True,
    config: Annotated[
        str, typer.Option(metavar="CELL", help="A cell file, or a shipped cell: panda, fer, fr3 or ur5e.")
    ] = "panda",
) -> None:
    """Collect simulated scenes with the ROS nodes.

    It needs only rclpy, and resumes an unfinished scene. For a real arm, use collect.launch.py.
    """
    if not sim:
        raise BidcdError(
            "Add --sim. For a real arm, run `ros2 launch bidcd collect.launch.py hardware:=true cell:=CELL`."
        )

    from bidcd.config.collection import CollectOptions
    from bidcd.ros.supervisor import collect_in_simulation

    options = {
        "cell": config,
        "output": output,
        "scenes": scenes,
        "views": views,
        "seed": seed,
        "layout": layout,
        "width": width,
        "depth_error": depth_error,
        "fusion": fusion,
        "speed": 1.0,  # nobody watches this arm, so it may as well move at full speed
        "moveit": False,
        "rviz": False,
    }
    collect_in_simulation(CollectOptions.checked(options, "Options"))
