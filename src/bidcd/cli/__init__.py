"""The `bidcd` command."""

import importlib
import io
import logging
import pkgutil
import sys
import warnings

import typer

from bidcd.cli import commands
from bidcd.errors import BidcdError
from bidcd.installing import describe_import_error


def build_app() -> typer.Typer:
    """Make the application, with a command for each module in `commands`."""
    app = typer.Typer(
        name="bidcd",
        help="Get correct depth on shiny industrial parts. To see it work, run: bidcd demo",
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )
    for module in pkgutil.iter_modules(commands.__path__):
        importlib.import_module(f"{commands.__name__}.{module.name}").register(app)
    return app


def main() -> None:
    """Run the command. An error that the user can mend ends it with one message and no traceback."""
    logging.basicConfig(format="%(levelname)s: %(message)s")
    warnings.filterwarnings("ignore", "Image size", module="PIL")  # such an image is refused anyway
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a file's name need not be valid text
    try:
        build_app()(prog_name="bidcd")
    except (BidcdError, OSError) as error:
        sys.exit(f"Error: {error}")
    except MemoryError:
        sys.exit("Error: out of memory.")
    except ImportError as error:
        sys.exit(f"Error in {sys.executable}: {describe_import_error(error)}")
