from pathlib import Path
from typing import Annotated, Literal

import typer

from bidcd.cli.console import (
    CellFile,
    DepthErrorMultiple,
    Output,
    SchedulerAddress,
    Seed,
    Views,
    load_cell,
    print_outcomes,
    progress_bar,
)


def register(app: typer.Typer) -> None:
    app.command()(simulate)


def simulate(
    output: Output,
    scenes: Annotated[int, typer.Option(min=1, max=100_000, help="How many scenes. Their seeds count up.")] = 1,
    views: Views = None,
    seed: Seed = 0,
    form: Annotated[
        Literal["bag", "folder"], typer.Option("--format", help="Write each scene as a rosbag2 or as a scene folder.")
    ] = "bag",
    layout: Annotated[
        Literal["table", "bin", "fixture"],
        typer.Option(help="Parts apart on a table, piled in a bin, or on a fixture with a pocket and holes."),
    ] = "table",
    background: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The table's surface, such as plain, wood or breadboard. [default: random]"),
    ] = None,
    mesh: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="Use this mesh in place of the built-in parts. Repeat it for more parts."),
    ] = None,
    width: Annotated[int, typer.Option(min=160, max=1920, help="The images' width in pixels.")] = 1280,
    gripper: Annotated[bool, typer.Option("--gripper", help="Put fingers in the wrist cameras' view.")] = False,
    glossy: Annotated[bool, typer.Option("--glossy", help="Make every table glossy.")] = False,
    moving_light: Annotated[
        bool, typer.Option("--moving-light", help="Make the arm cast a shadow and carry a lamp.")
    ] = False,
    clear_share: Annotated[
        float, typer.Option(min=0, max=1, help="The share of the parts that are tall clear jars.")
    ] = 0.0,
    depth_error: DepthErrorMultiple = 1.0,
    depth_scale_error: Annotated[
        float, typer.Option(min=0, max=0.1, help="Make each camera read long or short by this share of the depth.")
    ] = 0.0,
    board: Annotated[
        bool, typer.Option("--board", help="Also record the calibration board with each scene's cameras.")
    ] = False,
    cad: Annotated[bool, typer.Option("--cad", help="Also write the parts as CAD files, into DIR/parts.")] = False,
    config: CellFile = None,
    scheduler: SchedulerAddress = None,
) -> None:
    """Simulate recordings that have exact truth.

    It needs no ROS. Scenes that DIR already holds are skipped.
    """
    from bidcd.config.cell import default_cell
    from bidcd.sim.simulation import SimOptions
    from bidcd.workflows.simulate import simulate_scenes
    from bidcd.workflows.simulate_board import simulate_board

    options = SimOptions(
        cell=load_cell(config) or default_cell(),
        views=views,
        layout=layout,
        background=background,
        meshes=[path.absolute() for path in mesh or ()],
        width=width,
        gripper=gripper,
        depth_scale_error=depth_scale_error,
        depth_error=depth_error,
        glossy=glossy,
        moving_light=moving_light,
        clear_share=clear_share,
    )
    seeds = range(seed, seed + scenes)
    print_outcomes(simulate_scenes(output, seeds, options, form, progress_bar, scheduler, cad))
    if board:
        for scene_seed in seeds:
            print(simulate_board(output, scene_seed, options, progress_bar))
