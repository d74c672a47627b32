"""The few plain sentences that say what was found, and where it is in doubt."""

from typing import TYPE_CHECKING

import numpy as np

from skgmn._files.errors import counted
from skgmn._files.source import Frames

if TYPE_CHECKING:
    from skgmn.cli._result import Outcome

METHODS = {
    "path": "as a path, in which each follows from the one before",
    "curve": "along a curve, as noisy samples of a smooth change",
    "tree": "as a tree that grows from the start",
    "paper": "by the method of the Generative Markov Networks paper",
}

DOUBTFUL = 0.5
"""A join is to be checked if it is more likely wrong than right."""

MOST_NAMED = 5
"""Of joins or gaps."""

MOST_SEQUENCES = 10

SURE = 0.05
"""Stretches are sure if no more than this share of their own joins are in doubt."""


def findings(result: "Outcome") -> list[str]:
    found = result.model
    metric = {"euclidean": "", "precomputed": ", from the distances given"}.get(
        found.metric_, f", compared by {found.metric_}"
    )
    rows = counted(len(found.order_), result.noun)
    lines = [
        _on_guesses(result),
        f"Reliability: {found.reliability_:.2f}, where 1 is the true order and 0 is chance.",
        f"{rows} ordered {METHODS[found.method_]}{metric} (method: {found.method_}).",
        _on_sequences(result),
        _on_tips(result),
        _on_copies(result),
        _on_gaps(result),
        *result.corrections.summary(),
    ]
    is_directed = any(result.hints[name] is not None for name in ("start", "end", "times"))
    if not (is_directed or result.corrections.has_places):
        lines.append(
            "It may run backwards: --reverse turns it, and --start, --end or --times fixes the direction."
        )
    return list(filter(None, lines))


def on_joins(result: "Outcome") -> str:
    joins = result.joins
    n_doubtful = sum(join.confidence < DOUBTFUL for join in joins)
    if not joins or 2 * n_doubtful > len(joins):
        widths = result.rows["high"] - result.rows["low"]
        return (
            f"Close neighbours are not told apart. A typical {result.noun}'s 90% interval spans "
            f"{np.median(widths.where(widths >= 0, widths + 1)):.0%} of the order."
        )
    if not n_doubtful:
        other = "other " * bool(result.guesses)
        rest = [join for join in joins if join.place not in result.guesses] or joins
        return f"No {other}join stands out as wrong: the weakest is {rest[0].confidence:.0%} sure."
    advice = _on_mixing(result) if isinstance(result.source, Frames) and not result.guesses else ""
    return f"{counted(n_doubtful, 'join')} of {len(joins):,} in doubt.{advice}"


def joins_to_check(result: "Outcome") -> list[str]:
    doubtful = [join for join in result.joins if join.confidence < DOUBTFUL]
    return [
        f"  check {' to '.join(_names(result, join.rows))}, {join.where}: {join.confidence:.0%} sure"
        for join in (doubtful[:MOST_NAMED] if 2 * len(doubtful) <= len(result.joins) else [])
    ]


def worth_dating(result: "Outcome") -> list[str]:
    if "suggested" not in result.rows:
        return []
    asked = result.rows.dropna(subset="suggested").sort_values("suggested")
    if asked.empty:
        return [f"Every {result.noun} has a time, so --suggest names none."]
    lines = [f"  {result.source.names[row]}: {reason}" for row, reason in asked["would_settle"].items()]
    return ["Most worth dating for --times, and what each would settle:", *lines]


def _on_guesses(result: "Outcome") -> str:
    if not (places := result.guesses):
        return ""
    found = result.model
    n_stretches = len(places) + (0 if found.cyclic else found.labels_.max() + 1)
    doubts = [join.confidence < DOUBTFUL for join in result.joins if join.place not in places]
    kind = "sure stretches" if sum(doubts) <= SURE * len(doubts) else "stretches"
    after = _listed(_names(result, found.order_[places]), MOST_NAMED)
    guess = f"join after {after} is a guess" if len(places) == 1 else f"joins after {after} are guesses"
    lead = f"{n_stretches} {kind}; the" if n_stretches > len(set(found.labels_)) else "The"
    return f"{lead} {guess}.{_on_mixing(result)}"


def _on_mixing(result: "Outcome") -> str:
    if "sequence" in result.rows:
        return ""
    things = "clips" if isinstance(result.source, Frames) else "sequences"
    return f" If unrelated {things} are mixed, give --n-sequences auto."


def _on_sequences(result: "Outcome") -> str:
    if "sequence" not in result.rows:
        return ""
    sequences = result.rows[result.rows["sequence"] >= 0].groupby("sequence")["sequence_reliability"]
    sizes = _listed(list(map(str, sequences.size())), MOST_SEQUENCES)
    line = f"{counted(sequences.ngroups, 'sequence')}, of {sizes} {result.noun}s"
    if n_strays := int((result.rows["sequence"] < 0).sum()):
        line += f", and {counted(n_strays, 'stray')}"
    if len(rated := sequences.min().dropna()) > 1:
        line += f". The least reliable is sequence {rated.idxmin()}, at {rated.min():.2f}"
    return line + "."


def _on_tips(result: "Outcome") -> str:
    found = result.model
    if not found.is_tree:
        return ""
    names = f" ({', '.join(found.tip_names_)})" if result.hints["tips"] is not None else ""
    tips = counted(len(found.tip_names_), "tip")
    return f"The tree has {tips}{names}, and {len(found.branch_parents_)} branches in all."


def _on_copies(result: "Outcome") -> str:
    if not (n_copies := int((result.model.duplicate_of_ >= 0).sum())):
        return ""
    copies = "1 copy" if n_copies == 1 else f"{n_copies:,} copies"
    if len(result.order) < len(result.rows):
        return f"Dropped {copies}, and kept the best of each. The table lists them last."
    return f"{copies} of other {result.noun}s: see duplicate_of. --duplicates drop keeps the best of each."


def _on_gaps(result: "Outcome") -> str:
    found = result.model
    if not (lost := result.gaps):
        return ""
    largest = sorted(lost, key=lambda place: -lost[place])
    names = _names(result, found.order_[largest])
    gaps = [f"about {lost[place]:,} after {name}" for place, name in zip(largest, names, strict=True)]
    return f"{counted(len(lost), 'likely gap')}, with {result.noun}s missing: {_listed(gaps, MOST_NAMED)}."


def _names(result: "Outcome", rows: tuple[int, int] | np.ndarray) -> list[str]:
    """A copy goes by its best version, which every output holds."""
    return [result.source.names[row] for row in result.model.best[list(rows)]]


def _listed(items: list[str], most: int) -> str:
    return ", ".join(items[:most]) + ", …" * (len(items) > most)
