from pathlib import Path
from typing import Annotated

import typer

from bidcd.cli.console import report


def register(app: typer.Typer) -> None:
    app.command()(info)


def info(
    inputs: Annotated[list[Path], typer.Argument(metavar="INPUT...", help="Bags, scenes, or folders of them.")],
) -> None:
    """Show what a bag, a scene or a dataset holds, and whether it is usable."""
    from bidcd.recordings import recordings_in
    from bidcd.review.description import describe, describe_briefly, describe_dataset
    from bidcd.workflows.batch import attempt

    paths = recordings_in(inputs)
    outcomes = [attempt(describe if len(paths) == 1 else describe_briefly, path) for path in paths]
    try:
        report(outcomes)
    finally:
        if figures := describe_dataset([path for path, one in zip(paths, outcomes, strict=True) if not one.failed]):
            print(f"\n{figures}")
