import webbrowser
from contextlib import closing
from pathlib import Path
from threading import Thread
from typing import Annotated

import typer


def register(app: typer.Typer) -> None:
    app.command()(review)


def review(
    dataset: Annotated[Path, typer.Argument(metavar="DATASET", help="An output folder of bidcd gt, or one scene.")],
    port: Annotated[
        int | None,
        typer.Option(min=0, max=65535, help="The port on 127.0.0.1, or 0 for any. [default: 8642 if it is free]"),
    ] = None,
    browser: Annotated[bool, typer.Option(help="Open the page in a browser.")] = True,
) -> None:
    """Accept or reject scenes and frames in a browser.

    The page is served on this computer only, and shows the worst scenes first.
    """
    from bidcd.review.dataset import Dataset
    from bidcd.review.server import review_server
    from bidcd.workflows import revising

    with closing(Dataset(dataset)) as scenes:
        server = review_server(scenes, revising, port)
        address = f"http://127.0.0.1:{server.port}/"
        print(f"{address} has {len(scenes)} scenes. Decisions are saved at once; Ctrl-C ends.", flush=True)
        if browser:
            Thread(target=webbrowser.open, args=[address], daemon=True).start()
        server.serve_forever()
