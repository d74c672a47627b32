"""The one scale of words for a reliability. The summary, the report and the manual all use it."""

from typing import NamedTuple


class Verdict(NamedTuple):
    floor: float
    css_class: str
    words: str
    setting: str
    """The sentence in which the words stand."""

    @property
    def sentence(self) -> str:
        text = self.setting.format(self.words)
        return text[0].upper() + text[1:]


VERDICTS = (
    Verdict(0.9, "good", "very likely right", "This order is {}."),
    Verdict(0.7, "fair", "probably right in outline", "This order is {}, but not in every detail."),
    Verdict(0.45, "weak", "a rough trend at best", "This order is {}. Check it against what you know."),
    Verdict(0.0, "bad", "do not rely on this order", "{} unless you have checked it."),
)
"""Each holds from its floor up to that of the one before."""


def verdict_on(reliability: float) -> Verdict:
    return next(verdict for verdict in VERDICTS if reliability >= verdict.floor)
