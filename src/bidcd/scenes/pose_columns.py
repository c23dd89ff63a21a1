"""Which column of a pose list holds what, by the names in its heading."""

import re
from collections.abc import Iterator, Sequence

from bidcd.errors import BidcdError
from bidcd.scenes.text_tables import TextTable

STAMP = "timestamp"
POSITION = "tx", "ty", "tz"
QUATERNION = "qx", "qy", "qz", "qw"
TUM_COLUMNS = STAMP, *POSITION, *QUATERNION

# These match a name's letters and digits. They cover TUM, EuRoC (p_RS_R_x) and ROS (pose.orientation.w).
ROTATION_NAME = re.compile(r"(?:q|qrs|r|o|.*(?:quat|rot|orient).*)[xyzw]|w")
POSITION_NAME = re.compile(r"(?:t|p|prsr|.*(?:pos|trans).*)?[xyz]")
STAMP_NAME = re.compile(r"t|.*(?:time|stamp).*")
SCALAR_PART_NAMES = "qw", "q0"

REMARK = re.compile(r"\s*[(\[][^)\]]*[)\]]")  # in brackets, such as a unit
UNIT_SUFFIX = re.compile(r"[_ /](?:mm|cm|m)$")
WRONG_UNIT = re.compile(r"(?<![a-z])(?:mm|cm)(?![a-z])")


def pose_columns(table: TextTable) -> Sequence[str]:
    """Name each column. They are TUM's unless a heading names them, since some files put qw first or have more."""
    path, width = table.rows[0].path, len(table.rows[0].fields)
    headings = [cells for line in reversed(table.headings) for cells in _splits(line)]
    for cells in headings:
        names = [_standard_name(cell) for cell in cells]
        if set(names) >= {*POSITION, *QUATERNION}:
            _require_one_pose_in_metres(cells, names, path)
            return _with_stamp(_fitted(names, width))

    for cells in headings:
        if len(cells) == len(TUM_COLUMNS) and _standard_name(cells[TUM_COLUMNS.index("qx")]) in SCALAR_PART_NAMES:
            raise BidcdError(
                f"{path} seems to have each quaternion's w first, but its heading is not understood. "
                f"Name its columns with these words, in their own order: {' '.join(TUM_COLUMNS)}."
            )
    return TUM_COLUMNS


def _splits(heading: str) -> Iterator[list[str]]:
    """Split a heading in both ways that may be meant: into a spreadsheet's cells, and into words."""
    heading = re.sub(r"[#\"'“”]", "", heading).strip().rstrip(",;")
    heading = REMARK.sub(lambda remark: re.sub(r"[\s,;]", "", remark[0]), heading)  # so that it stays with its name
    yield [cell.strip() for cell in re.split(r"[,;\t]", heading)]
    yield re.findall(r"[^\s,;]+", heading)


def _standard_name(cell: str) -> str:
    """Translate a column's name to TUM's. The name of any other column is only simplified."""
    without_unit = UNIT_SUFFIX.sub("", REMARK.sub("", cell))
    name = re.sub(r"[^a-z0-9]", "", without_unit)
    if ROTATION_NAME.fullmatch(name):
        return f"q{name[-1]}"
    if POSITION_NAME.fullmatch(name):
        return f"t{name[-1]}"
    return name


def _require_one_pose_in_metres(cells: list[str], names: list[str], path: object) -> None:
    for cell, name in zip(cells, names, strict=True):
        if name in POSITION and WRONG_UNIT.search(cell):
            raise BidcdError(f"{path} has a column {cell!r}. Positions must be in metres.")
        if name in (*POSITION, *QUATERNION) and names.count(name) > 1:
            raise BidcdError(f"{path} has more than one column that could be {name}. Keep only the camera's pose.")


def _fitted(names: list[str], width: int) -> list[str]:
    """Drop the words of a heading that are too many for its rows, such as a title before the names or a note after."""
    pose_indices = [names.index(name) for name in (*POSITION, *QUATERNION)]
    stamp_indices = [index for index, name in enumerate(names) if STAMP_NAME.fullmatch(name)]
    # A stamp with a name of its own, such as "frame", stands just before the pose.
    first_needed = min(pose_indices) - 1
    if stamp_indices:
        nearest_stamp = min(stamp_indices, key=lambda index: abs(index - first_needed))
        first_needed = min(*pose_indices, nearest_stamp)
    start = max(min(len(names) - width, first_needed), 0)
    stop = max(start + width, max(pose_indices) + 1)
    return names[start:stop]


def _with_stamp(names: list[str]) -> list[str]:
    """Call one column the stamp: the first with such a name, or else the first that is no part of the pose."""
    others = [name for name in names if name not in (*POSITION, *QUATERNION)]
    if not others:
        return [STAMP, *names]
    # pandas writes its index as a column without a name, and rostopic the time of arrival before the header's stamp.
    candidates = [name for name in others if "stamp" in name]
    candidates += [name for name in others if STAMP_NAME.fullmatch(name)]
    candidates += [name for name in others if name]
    stamp_index = names.index([*candidates, *others][0])
    return [STAMP if index == stamp_index else name for index, name in enumerate(names)]
