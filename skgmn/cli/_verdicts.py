"""The one scale of words for a reliability. The summary, the report and the manual all use it."""

from typing import NamedTuple


class Verdict(NamedTuple):
    floor: float
    grade: str
    words: str
    advice: str = ""

    @property
    def sentence(self) -> str:
        return f"This order is {self.words}{self.advice}."


VERDICTS = (
    Verdict(0.9, "good", "very likely right"),
    Verdict(0.7, "fair", "probably right in outline", ", but not in every detail"),
    Verdict(0.45, "weak", "a rough trend at best", ". Check it against what you know"),
    Verdict(0.0, "bad", "not to be relied on", " unless you have checked it"),
)
"""Each holds from its floor up to that of the one before."""


def verdict_on(reliability: float) -> Verdict:
    return next(verdict for verdict in VERDICTS if reliability >= verdict.floor)
