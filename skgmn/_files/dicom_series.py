"""Which DICOM pictures belong together, and where they lie."""

from collections import Counter, defaultdict
from collections.abc import Hashable
from pathlib import Path

import numpy as np

from skgmn._files.dicom_tags import Slice
from skgmn._files.errors import counted
from skgmn._files.source import Grid

EVERY_SERIES = "all"

FEWEST_LONE_SLICES = 3
"""So many series of one like picture each are one series, torn apart by an export. Two may be scouts."""

EVEN = 0.1
"""Slices are evenly spaced if each lies within this share of a step from its place."""

PARALLEL = 0.01
"""Scanners round direction cosines differently from slice to slice, but by less than this."""

LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])


def series_labels(slices: list[Slice]) -> tuple[list[str], list[str]]:
    """Each picture's series, as its number and description, and notes. Where numbers clash, they count up."""
    keys: list[Hashable] = [one.series_uid for one in slices]
    n_uids = len(set(keys))
    keys = _joined(keys, [(one.series_number, one.description, one.shape) for one in slices])
    keys = _joined(keys, [(one.description, one.shape) for one in slices])
    if len(set(keys)) == len(keys):
        keys = _joined(keys, [one.shape for one in slices])
    members = dict(zip(keys, slices, strict=True))
    numbers = [one.series_number for one in members.values()]
    if None in numbers or len(set(numbers)) < len(numbers):
        numbers = list(range(1, len(members) + 1))
    labels = {
        key: f"{number:.0f} {one.description}".strip()
        for number, (key, one) in zip(numbers, members.items(), strict=True)
    }
    note = "DICOM series of a single picture each, all of one size, were taken as one."
    return [labels[key] for key in keys], [note] * (len(members) < n_uids)


def _joined(keys: list[Hashable], likeness: list[Hashable]) -> list[Hashable]:
    """``keys``, with those that only one picture has replaced by what enough such pictures share."""
    sizes = Counter(keys)
    lone = Counter(like for key, like in zip(keys, likeness, strict=True) if sizes[key] == 1)
    return [
        like if sizes[key] == 1 and lone[like] >= FEWEST_LONE_SLICES else key
        for key, like in zip(keys, likeness, strict=True)
    ]


def part_labels(slices: list[Slice], series: list[str]) -> list[str]:
    """``series``, with the echo, component, plane or loop added where one series holds several."""
    rows_of = defaultdict(list)
    for row, label in enumerate(series):
        rows_of[label].append(row)
    labels = list(series)
    for rows in rows_of.values():
        members = [slices[row] for row in rows]
        components = [one.component or "magnitude" for one in members]
        for parts in (_echoes(members), components, _planes(members), _loops(members)):
            if len(set(parts)) > 1:
                for row, part in zip(rows, parts, strict=True):
                    labels[row] += f", {part}" if part else ""
    return labels


def echo_numbers(slices: list[Slice]) -> np.ndarray:
    return np.unique([one.echo for one in slices], axis=0, return_inverse=True)[1].ravel() + 1


def _echoes(slices: list[Slice]) -> list[str]:
    """Echoes share their positions. Where nearly each picture has its own, the echoes are the sequence."""
    numbers = echo_numbers(slices)
    places = heights(slices)
    is_one_stack = not np.isnan(places).any() and len(set(places)) == len(places)
    return [] if is_one_stack or 2 * numbers.max() > len(slices) else [f"echo {number}" for number in numbers]


def _loops(slices: list[Slice]) -> list[str]:
    """An ultrasound study keeps all its recordings in one series, a file to each."""
    files = dict.fromkeys(one.file for one in slices if one.n_frames > 1 and one.position is None)
    labels = {file: f"loop {number}" for number, file in enumerate(files, 1)}
    return [labels.get(one.file, "") for one in slices]


def _planes(slices: list[Slice]) -> list[str]:
    """A scout lies across the other slices. Where no plane has most of them, as in a rotation, none does."""
    planes = np.array([np.zeros((2, 3)) if one.orientation is None else one.orientation for one in slices])
    is_usual = np.abs(planes - np.median(planes, axis=0)).max(axis=(1, 2)) < PARALLEL
    is_usual |= ~planes.any(axis=(1, 2))
    has_most = is_usual.mean() > 0.5 and np.median(planes, axis=0).any()
    return ["" if usual else "other planes" for usual in is_usual] if has_most else []


def choose(
    path: Path, slices: list[Slice], series: list[str], parts: list[str], wish: str | None
) -> list[int]:
    """The rows of the series that is wished for, or of the only one."""
    if wish == EVERY_SERIES or (wish is None and len(set(series)) == 1):
        return list(range(len(slices)))
    for names in ([label.split()[0] for label in series], parts, series):
        if chosen := [row for row, name in enumerate(names) if name == wish]:
            return chosen
    sizes = Counter(
        label for label, _ in {(label, one.file) for label, one in zip(series, slices, strict=True)}
    )
    held = "; ".join(f"{label} ({counted(size, 'file')})" for label, size in sorted(sizes.items())[:10])
    raise ValueError(
        f"{path} holds {len(sizes)} DICOM series: {held}. Choose one by its number with series=, "
        f"or read each as a sequence with series={EVERY_SERIES}."
    )


def heights(slices: list[Slice]) -> np.ndarray:
    """Each picture's place along its stack, in mm, or NaN."""
    along = np.array([np.nan if one.location is None else one.location for one in slices])
    placed = [row for row, one in enumerate(slices) if one.position is not None]
    if placed:
        positions = np.array([slices[row].position for row in placed])
        widest = np.eye(3)[np.ptp(positions, axis=0).argmax()]
        normals = [widest if slices[row].orientation is None else _normal(slices[row]) for row in placed]
        along[:] = np.nan  # the older tag may count from elsewhere
        along[placed] = (positions * normals).sum(axis=1)
    return along.round(4)


def _normal(one: Slice) -> np.ndarray:
    assert one.orientation is not None
    return np.cross(*one.orientation)


def grid_of(slices: list[Slice]) -> Grid | None:
    """The geometry of these pictures, stacked in this order."""
    first = next((one for one in slices if one.spacing is not None), None)
    if first is None or first.spacing is None:
        return None
    down, across = first.spacing.tolist()
    along = heights(slices)
    known = np.flatnonzero(~np.isnan(along))
    levels = np.unique(along[known].round(2))
    doubts = list[str]()
    if any(one.spacing is not None and not np.allclose(one.spacing, first.spacing, 1e-3) for one in slices):
        doubts.append("has the first picture's spacing, though others differ")
    if len(levels) < 2:
        step = first.gap
        if step:
            doubts.append(f"takes slices to be {step:g} mm apart, as their tags say, with none missing")
    else:
        step = (along[known[-1]] - along[known[0]]) / (known[-1] - known[0])
        if np.abs(along[known] - along[known[0]] - step * (known - known[0])).max() > EVEN * abs(step):
            step = np.copysign(np.median(np.diff(levels)), np.cov(known, along[known])[0, 1])
            doubts.append(
                f"takes slices to be {abs(step):g} mm apart, though in this order their positions are uneven"
            )
    grid = Grid((across, down, step and abs(float(step))), doubts=doubts)
    if first.orientation is None or not step:
        return grid
    placed = [row for row in known if slices[row].position is not None]
    affine = np.eye(4)
    affine[:3, :2] = first.orientation.T * (across, down)
    if len(levels) < 2 or len(placed) < 2:
        affine[:3, 2] = step * _normal(first)
        doubts.append("is mirrored if the order runs backwards: no positions tell which end is which")
    else:
        positions = np.array([slices[row].position for row in placed])
        lowest = along[placed].argmin()
        highest = along[placed].argmax()
        # Under a tilted gantry, the stack does not run along the normal.
        affine[:3, 2] = step * (positions[highest] - positions[lowest]) / np.ptp(along[placed])
        start = lowest if step > 0 else highest
        affine[:3, 3] = positions[start] - placed[0] * affine[:3, 2]
    grid.affine = LPS_TO_RAS @ affine
    return grid
