from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from bidcd.errors import BidcdError

if TYPE_CHECKING:
    from bidcd.capture.checkup import Finding


def register(app: typer.Typer) -> None:
    app.command()(doctor)


def doctor(
    config: Annotated[str | None, typer.Option(metavar="CELL", help="Check this cell too.")] = None,
    live: Annotated[bool, typer.Option(help="With a cell, also listen to its cameras and arm.")] = True,
    namespace: Annotated[str, typer.Option(help="The cell's ROS namespace, as in the launch.")] = "",
    shared_tf: Annotated[bool, typer.Option("--shared-tf", help="Its arm publishes on /tf all the same.")] = False,
) -> None:
    """Check the install and a cell, and say how to fix what is wrong. Moves nothing."""
    failed = False
    for finding in _findings(config, live, {"namespace": namespace, "shared_tf": shared_tf}):
        print(finding, flush=True)
        failed |= finding.verdict == "FAIL"
    raise typer.Exit(int(failed))


def _findings(config: str | None, live: bool, graph: dict[str, object]) -> Iterator["Finding"]:
    from bidcd.capture.checkup import Finding, check_cell, check_install
    from bidcd.config.collection import load_collecting_cell
    from bidcd.config.graph import GraphOptions

    yield from check_install()
    try:
        if config:
            yield from check_cell(cell := load_collecting_cell(config))
        if config and live:
            from bidcd.capture.live_checkup import check_live
            from bidcd.ros.listening import listened_to

            with listened_to(cell, GraphOptions.checked(graph, "Options")) as sensors:
                yield from check_live(sensors)
    except BidcdError as error:
        yield Finding("FAIL", "cell", str(error))
