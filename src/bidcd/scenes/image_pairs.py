"""Finding the colour and depth images of a TUM or Open3D folder, and pairing them."""

import logging
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

from bidcd.errors import BidcdError
from bidcd.messages.matching import MAX_RECORDED_GAP_NS, match_stamps
from bidcd.scenes import images
from bidcd.scenes.text_tables import read_table
from bidcd.scenes.trajectories import to_nanoseconds
from bidcd.user_files import MAX_FOLDER_ENTRIES, list_folder

COLOUR_FOLDERS = "rgb", "color", "colour", "image", "images"
DEPTH_FOLDERS = ("depth",)
COLOUR_LISTS = "rgb.txt", "rgb.TXT", "RGB.txt"
DEPTH_LISTS = "depth.txt", "depth.TXT"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ImagePair:
    colour: Path
    depth: Path
    stamp_ns: int  # or a frame number, as if it were seconds


def image_lists(path: Path) -> tuple[Path, Path] | None:
    """Find TUM's lists of colour and of depth images, if there are both."""
    colour, depth = _find(path, COLOUR_LISTS, Path.is_file), _find(path, DEPTH_LISTS, Path.is_file)
    return (colour, depth) if colour and depth else None


def image_folders(path: Path) -> tuple[Path, Path] | None:
    """Find the colour folder and the depth folder, if there are both."""
    colour, depth = _find(path, COLOUR_FOLDERS, Path.is_dir), _find(path, DEPTH_FOLDERS, Path.is_dir)
    return (colour, depth) if colour and depth else None


def find_pairs(path: Path) -> list[ImagePair]:
    """Pair the images in order of time: those of TUM's lists, or else all that have a number in their names."""
    if lists := image_lists(path):
        colours, depths = map(_read_list, lists)
    elif folders := image_folders(path):
        colours, depths = map(_numbered_images, folders)
    else:
        raise BidcdError(f"{path} has no colour and depth images.")

    matches = match_stamps([colours, depths], MAX_RECORDED_GAP_NS)
    if not matches:
        raise BidcdError(f"In {path}, no colour image has the number or the stamp of a depth image.")
    if unpaired := len(colours) + len(depths) - 2 * len(matches):
        log.warning("%s: left out %d images that have no colour or depth partner.", path, unpaired)
    return [ImagePair(colours[colour_ns], depths[depth_ns], depth_ns) for colour_ns, depth_ns in matches]


def numbers_in_name(file: Path) -> list[Decimal]:
    """List the numbers in a file's name. As a sort key, it puts 10.png after 9.png."""
    return [Decimal(number) for number in re.findall(r"\d+(?:\.\d+)?", file.stem)]


def _find(folder: Path, names: Iterable[str], is_right_kind: Callable[[Path], bool]) -> Path | None:
    """Find the first of these entries, in its usual spellings. Listing the folder could take long."""
    for name in names:
        for spelling in (name, name.capitalize(), name.upper()):
            if is_right_kind(folder / spelling):
                return folder / spelling
    return None


def _read_list(path: Path) -> dict[int, Path]:
    """Read a list of image files, by stamp."""
    rows = read_table(path).rows
    if len(rows) > MAX_FOLDER_ENTRIES:
        raise BidcdError(f"{path} is past the limit of {MAX_FOLDER_ENTRIES:,} images. Split it up.")
    files: dict[int, Path] = {}
    for row in rows:
        stamp_ns = to_nanoseconds(row.number(0))
        name = " ".join(row.fields[1 : row.width]).replace("\\", "/")
        file = path.parent / name
        if not file.is_file():
            raise row.error(f"{file} is missing. Each line needs a stamp and an image file")
        if files.setdefault(stamp_ns, file) != file:
            raise row.error(f"an earlier line has another image for the stamp {row.fields[0]}")
    return files


def _numbered_images(folder: Path) -> dict[int, Path]:
    """Find the images by the last number in their names, which is a stamp or a count."""
    files: dict[int, Path] = {}
    for file in list_folder(folder):
        numbers = numbers_in_name(file)
        if file.suffix.lower() not in images.SUFFIXES or not numbers:
            continue
        earlier = files.setdefault(to_nanoseconds(numbers[-1]), file)
        if earlier != file:
            raise BidcdError(f"{earlier} and {file.name} end in the same number. Give each frame its own.")
    if not files:
        raise BidcdError(f"{folder} has no PNG or JPEG image with a number or a stamp in its name.")
    return files
