from pathlib import Path
from typing import Annotated, Literal

import typer

from bidcd.cli.console import CellFile, Output, Seed, load_cell, progress_bar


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
    config: CellFile = None,
) -> None:
    """Record simulated scenes, with exact truth."""
    from bidcd.config.cell import default_cell
    from bidcd.sim.simulation import SimOptions
    from bidcd.workflows.simulate import simulate_scenes

    cell = load_cell(config) or default_cell()
    options = SimOptions(cell, views, layout, background, mesh or (), width, gripper, depth_scale_error)
    for path in simulate_scenes(output, range(seed, seed + scenes), options, form, progress_bar):
        print(path)
