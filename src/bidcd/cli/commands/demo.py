from pathlib import Path

import typer

from bidcd.cli.console import Output, progress_bar


def register(app: typer.Typer) -> None:
    app.command()(demo)


def demo(output: Output = Path("bidcd-demo")) -> None:
    """Simulate a scene, record it, make its ground truth, complete its depth, and write a report."""
    from bidcd.review.summary import summarise
    from bidcd.workflows.demo import run_demo

    print(summarise(run_demo(output, progress_bar)))
