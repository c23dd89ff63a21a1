from pathlib import Path

import typer

from bidcd.cli.console import Output, progress_bar


def register(app: typer.Typer) -> None:
    app.command()(demo)


def demo(output: Output = Path("bidcd-demo")) -> None:
    """Run the whole chain on one simulated scene.

    It records a bag, fuses it into ground truth, completes its depth, and writes a report.
    """
    from bidcd.review.summary import summarise
    from bidcd.workflows.demo import run_demo

    print(summarise(run_demo(output, progress_bar)))
