"""The orderer's errors and warnings, in the user's names and the command's flags."""

import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING

from skgmn._common.messages import InputError
from skgmn._files.errors import listed
from skgmn._files.source import Frames
from skgmn.cli._terminal import spelt

if TYPE_CHECKING:
    from skgmn.cli._result import Placement


@contextlib.contextmanager
def naming_rows(names: list[str]) -> Iterator[None]:
    """Errors of the block call the rows by these ``names``."""
    try:
        yield
    except InputError as error:
        raise ValueError(error.worded(spelt, lambda rows: listed([names[row] for row in rows]))) from error


def reworded(warning: UserWarning, result: "Placement") -> str | None:
    """None for a warning that the run has dealt with."""
    from skgmn._data.advice import RawCountsWarning, SwampingColumnWarning
    from skgmn._geometry.novelty import NoAnalogueWarning

    if isinstance(warning, NoAnalogueWarning):
        if "likeness" in result.rows:
            return None
        names = listed([result.source.names[row] for row in warning.rows], 3)
        return f"No other {result.noun} is like {names}. Such a date is a guess, and its interval is widened."
    if not isinstance(warning, SwampingColumnWarning | RawCountsWarning):
        return str(warning)
    if result.prepared.done or isinstance(result.source, Frames):
        return None
    if isinstance(warning, RawCountsWarning):
        return (
            "The table looks like raw counts whose row totals differ widely, which distances will mostly "
            "reflect. Unless that is meant, give --prepare counts."
        )
    return (
        f"Column {result.feature_names[warning.column]!r} varies so much more than the rest that it swamps "
        "them. Unless that is meant, give --prepare standardize."
    )
