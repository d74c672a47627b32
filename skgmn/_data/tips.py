"""The ``tips`` hint: a name on some rows of each known end state."""

from typing import Any

import numpy as np

from skgmn._common.messages import InputError

NO_TIP = -1

MOST_TIPS = 40
"""A tree has too few nodes for more branches."""

NO_NAMES = ("", "nan")
"""What an empty cell and NaN become in an array of text."""


def encode_tips(names: np.ndarray, missing: np.ndarray, start: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's number among the sorted names, or `NO_TIP`; and those names."""
    rows = np.flatnonzero(~missing)
    given: list[Any] = names[rows].tolist()
    if any(isinstance(name, bool) for name in given):
        raise TypeError(
            "tips must hold names, not a mask. Name some rows of each end state, and leave the others "
            "None: tips=np.where(is_alpha, 'Alpha', None)."
        )
    try:
        distinct = sorted(set(given) - set(NO_NAMES))
    except TypeError:
        raise TypeError("tips mixes names that cannot be sorted. Use one type for all.") from None
    if len(distinct) > MOST_TIPS:
        raise ValueError(
            f"tips has {len(distinct)} names, and a tree can have {MOST_TIPS}. "
            "Name only the end states, and leave the other rows None."
        )
    numbers = {name: number for number, name in enumerate(distinct)}
    codes = np.full(len(names), NO_TIP, np.int8)
    codes[rows] = [numbers.get(name, NO_TIP) for name in given]
    if (both := start & (codes != NO_TIP)).any():
        row = both.argmax()
        raise InputError(
            "`tips` contradicts `start`: {} is marked as the root and named {!r}. Name only the end states.",
            np.array([row]),
            distinct[codes[row]],
        )
    return codes, np.array(distinct)
