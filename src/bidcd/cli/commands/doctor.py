from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from bidcd.errors import BidcdError

if TYPE_CHECKING:
    from bidcd.capture.checkup import Finding


def register(app: typer.Typer) -> None:
    app.command()(doctor)


def doctor(
    config: Annotated[
        str | None, typer.Option(metavar="CELL", help="Also check this cell file, or this shipped cell.")
    ] = None,
    live: Annotated[bool, typer.Option(help="With --config, also listen to the cell's cameras and arm.")] = True,
    namespace: Annotated[
        str, typer.Option(metavar="NAME", help="The ROS namespace that the cell was launched in.")
    ] = "",
    shared_tf: Annotated[
        bool, typer.Option("--shared-tf", help="The arm publishes on /tf, and not in the namespace.")
    ] = False,
) -> None:
    """Check the install and a cell.

    Each fault comes with its fix. The arm is never moved.
    """
    graph_options = {"namespace": namespace, "shared_tf": shared_tf}
    failed = False
    for finding in _run_checks(config, live, graph_options):
        print(finding, flush=True)
        failed |= finding.verdict == "FAIL"
    raise typer.Exit(int(failed))


def _run_checks(config: str | None, live: bool, graph_options: dict[str, object]) -> Iterator["Finding"]:
    from bidcd.capture.checkup import Finding, check_cell, check_install
    from bidcd.config.collection import load_collecting_cell
    from bidcd.config.graph import GraphOptions

    yield from check_install()
    if not config:
        return
    try:
        cell = load_collecting_cell(config)
        yield from check_cell(cell)
        if live:
            from bidcd.capture.live_checkup import check_live
            from bidcd.ros.listening import listened_to

            with listened_to(cell, GraphOptions.checked(graph_options, "Options")) as sensors:
                yield from check_live(sensors)
    except BidcdError as error:
        yield Finding("FAIL", "cell", str(error))
