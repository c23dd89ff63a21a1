from typing import Annotated, Literal

import typer

from bidcd.cli.console import DepthError, Output, Seed
from bidcd.errors import BidcdError


def register(app: typer.Typer) -> None:
    app.command()(collect)


def collect(
    output: Output,
    sim: Annotated[bool, typer.Option("--sim", help="Simulate the arm and the cameras.")] = False,
    scenes: Annotated[int, typer.Option(min=1, help="How many scenes, a resumed one included.")] = 1,
    views: Annotated[int | None, typer.Option(min=1, max=1000, help="Stops per scene. [default: 30-70]")] = None,
    seed: Seed = 0,
    layout: Annotated[Literal["table", "bin", "board"], typer.Option(help="What lies on the table.")] = "table",
    width: Annotated[int | None, typer.Option(min=160, max=1920, help="Image width. [default: the cell's]")] = None,
    depth_error: DepthError = 1.0,
    fusion: Annotated[bool, typer.Option(help="Make ground truth of each scene.")] = True,
    config: Annotated[str, typer.Option(metavar="CELL", help="A cell file, or panda, fer or fr3.")] = "panda",
) -> None:
    """Run the ROS nodes on a simulated cell. An unfinished scene is resumed."""
    if not sim:
        raise BidcdError(
            "Add --sim. For a real arm, run `ros2 launch bidcd collect.launch.py hardware:=true cell:=CELL`."
        )

    from bidcd.config.collection import CollectOptions
    from bidcd.ros.supervisor import collect_in_simulation

    asked = {"cell": config, "output": output, "scenes": scenes, "views": views, "seed": seed, "layout": layout}
    asked |= {"width": width, "depth_error": depth_error, "fusion": fusion}
    # Nobody watches this arm, so it may as well move at full speed.
    fixed = {"speed": 1.0, "moveit": False, "rviz": False}
    collect_in_simulation(CollectOptions.checked(asked | fixed, "Options"))
