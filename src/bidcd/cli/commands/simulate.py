from pathlib import Path
from typing import Annotated, Literal

import typer

from bidcd.cli.console import CellFile, Output, Scheduler, Seed, load_cell, progress_bar, report


def register(app: typer.Typer) -> None:
    app.command()(simulate)


def simulate(
    output: Output,
    scenes: Annotated[int, typer.Option(min=1, max=100_000, help="How many scenes.")] = 1,
    views: Annotated[int | None, typer.Option(min=1, max=1000, help="Stops per scene. [default: 30-70]")] = None,
    seed: Seed = 0,
    form: Annotated[Literal["bag", "folder"], typer.Option("--format", help="rosbag2 or scene folders.")] = "bag",
    layout: Annotated[Literal["table", "bin"], typer.Option(help="Parts apart, or in a pile.")] = "table",
    background: Annotated[str | None, typer.Option(help="The table's surface. [default: random]")] = None,
    mesh: Annotated[list[Path] | None, typer.Option(help="Use this part, not the built-in ones. Repeatable.")] = None,
    width: Annotated[int, typer.Option(min=160, max=1920, help="Image width in pixels.")] = 1280,
    gripper: Annotated[bool, typer.Option("--gripper", help="Put fingers in the wrist cameras' view.")] = False,
    depth_scale_error: Annotated[
        float, typer.Option(min=0, max=0.1, help="Each camera reads long or short by this share.")
    ] = 0.0,
    board: Annotated[bool, typer.Option("--board", help="Also record the calibration board, for each seed.")] = False,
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
    options = SimOptions(cell, views, layout, background, meshes, width, gripper, depth_scale_error)
    report(simulate_scenes(output, seeds, options, form, progress_bar, scheduler))
    for one in seeds if board else ():
        print(simulate_board(output, one, options, progress_bar))
