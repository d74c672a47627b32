"""What the page's scripts know. An *item* is a row's number among those shown, in the order found."""

from types import SimpleNamespace
from typing import Any

import numpy as np

from skgmn._analysis.suggest import Suggestion, suggestions
from skgmn._files.source import Frames
from skgmn.cli._report.columns import evenly
from skgmn.cli._report.rerun import command_again
from skgmn.cli._result import Outcome
from skgmn.cli._summary import DOUBTFUL
from skgmn.plot._canvas import links

JOINS = 6
"""So many of the weakest joins are worth a look, unless they are `SURE`."""

SURE = 0.9

SUGGESTIONS = 5
"""As many as `skgmn.suggest` gives."""

MOST_ROWS = 100_000
"""Of a larger table, the page holds so many rows at even steps along the order."""


def shown_places(result: Outcome, wanted: list[int]) -> np.ndarray:
    """The places in ``order_`` of the rows that the page holds. They include all that were corrected."""
    order = result.model.order_
    if isinstance(result.source, Frames):
        return np.arange(len(order))
    corrections = result.corrections.of(result.source)
    needed = corrections["fixed"].to_numpy() | corrections["first"] | (corrections["time"] != "")
    places = np.argsort(order)[[*wanted, *np.flatnonzero(needed)]]
    return np.union1d(evenly(np.arange(len(order)), MOST_ROWS), places)


def joins_to_check(result: Outcome) -> list[int]:
    """The places that doubtful links leave: guesses first. Among snapshots, noise swaps all neighbours."""
    if not result.model.is_path:
        return []
    confidence = links(result.model)[1]
    places = np.flatnonzero(confidence < SURE)
    places = places[np.argsort(confidence[places], kind="stable")]
    weakest = places[: max(JOINS, np.count_nonzero(confidence < DOUBTFUL))].tolist()
    return list(dict.fromkeys([*result.guesses, *weakest]))


def worth_dating(result: Outcome, flags: SimpleNamespace) -> list[Suggestion]:
    """Unless ``--suggest`` asks, frames on a path have none: their joins can be checked by eye."""
    if isinstance(result.source, Frames) and result.model.is_path and not flags.suggest:
        return []
    return suggestions(result.orderer, result.X, n_rows=flags.suggest or SUGGESTIONS)


def player_data(result: Outcome, places: np.ndarray, flags: SimpleNamespace) -> dict[str, Any]:
    model = result.model
    source = result.source
    rows = model.order_[places]
    corrections = result.corrections.of(source).iloc[rows].reset_index(drop=True)
    confidence = np.nan_to_num(links(model)[1][places], nan=-0.01)
    low, high = model.position_interval_[rows].T
    fixed = corrections["fixed"].to_numpy()
    originals = model.duplicate_of_[rows]
    dropped = result.corrections.table[~result.corrections.kept]
    return {
        "noun": result.noun,
        "names": corrections["name"].tolist(),
        "rows": corrections["row"].tolist(),
        "sequences": model.labels_[rows].tolist(),
        "confidence": _percent(confidence) if result.model.is_path else None,
        "widths": None if result.model.is_path else _percent(high - low + (low > high)),
        "dips": np.flatnonzero(np.isin(places, joins_to_check(result))).tolist(),
        "gaps": {
            item: result.gaps[place] for item, place in enumerate(places.tolist()) if place in result.gaps
        },
        "copies": {item: source.names[originals[item]] for item in np.flatnonzero(originals >= 0).tolist()},
        "loop": model.cyclic,
        "canTurn": not model.is_tree,
        "canMove": not model.is_tree and len(places) == len(model.order_) and _has_stretches(result),
        "earlier": {
            "turned": bool(flags.reverse) or result.corrections.has_places,
            "fixed": np.flatnonzero(fixed).tolist(),
            "joined": np.flatnonzero(fixed[:-1] & fixed[1:] & (confidence[:-1] == 1)).tolist(),
            "first": np.flatnonzero(corrections["first"]).tolist(),
            "times": corrections["time"][corrections["time"] != ""].to_dict(),
            "dropped": dropped[["name", "row"]].to_dict("records"),
        },
        "command": command_again("order", flags, without=("corrections", "reverse")) + " --corrections",
    }


def _has_stretches(result: Outcome) -> bool:
    was_moved = bool(result.corrections.table["fixed"].any())
    return isinstance(result.source, Frames) or result.model.is_path or was_moved


def _percent(shares: np.ndarray) -> list[int]:
    return np.rint(100 * shares).astype(int).tolist()
