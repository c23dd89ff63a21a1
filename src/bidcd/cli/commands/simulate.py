from pathlib import Path
from typing import Annotated, Literal

import typer

from bidcd.cli.console import CellFile, DepthError, Output, Scheduler, Seed, load_cell, progress_bar, report


def register(app: typer.Typer) -> None:
    app.command()(simulate)


def simulate(
    output: Output,
    scenes: Annotated[int, typer.Option(min=1, max=100_000, help="How many scenes.")] = 1,
    views: Annotated[int | None, typer.Option(min=1, max=1000, help="Stops per scene. [default: 30-70]")] = None,
    seed: Seed = 0,
    form: Annotated[Literal["bag", "folder"], typer.Option("--format", help="rosbag2 or scene folders.")] = "bag",
    layout: Annotated[
        Literal["table", "bin", "fixture"], typer.Option(help="Parts apart, in a pile, or among a pocket and holes.")
    ] = "table",
    background: Annotated[str | None, typer.Option(help="The table's surface. [default: random]")] = None,
    mesh: Annotated[list[Path] | None, typer.Option(help="Use this part, not the built-in ones. Repeatable.")] = None,
    width: Annotated[int, typer.Option(min=160, max=1920, help="Image width in pixels.")] = 1280,
    gripper: Annotated[bool, typer.Option("--gripper", help="Put fingers in the wrist cameras' view.")] = False,
    glossy: Annotated[bool, typer.Option("--glossy", help="Make every table glossy.")] = False,
    moving_light: Annotated[
        bool, typer.Option("--moving-light", help="The arm casts a shadow and has a lamp.")
    ] = False,
    clear_share: Annotated[
        float, typer.Option(min=0, max=1, help="This share of the parts are tall clear jars.")
    ] = 0.0,
    depth_error: DepthError = 1.0,
    depth_scale_error: Annotated[
        float, typer.Option(min=0, max=0.1, help="Each camera reads long or short by this share.")
    ] = 0.0,
    board: Annotated[bool, typer.Option("--board", help="Also record the calibration board, for each seed.")] = False,
    cad: Annotated[bool, typer.Option("--cad", help="Also write the parts as CAD files, into DIR/parts.")] = False,
    config: CellFile = None,
    scheduler: Scheduler = None,
) -> None:
    """Record simulated scenes, with exact truth."""
    from bidcd.config.cell import default_cell
    from bidcd.sim.simulation import SimOptions
    from bidcd.workflows.simulate import simulate_scenes
    from bidcd.workflows.simulate_board import simulate_board

    cell = load_cell(config) or default_cell()
    meshes, seeds = [path.absolute() for path in mesh or ()], range(seed, seed + scenes)
    options = SimOptions(
        cell=cell,
        views=views,
        layout=layout,
        background=background,
        meshes=meshes,
        width=width,
        gripper=gripper,
        depth_scale_error=depth_scale_error,
        depth_error=depth_error,
        glossy=glossy,
        moving_light=moving_light,
        clear_share=clear_share,
    )
    report(simulate_scenes(output, seeds, options, form, progress_bar, scheduler, cad))
    for one in seeds if board else ():
        print(simulate_board(output, one, options, progress_bar))
