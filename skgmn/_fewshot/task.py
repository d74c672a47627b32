"""What one ``fit`` asks of a few-shot method."""

import dataclasses


@dataclasses.dataclass(frozen=True)
class Task:
    """A few-shot task. ``new_classes`` are ones that the transition was not trained on."""

    chain_length: int | None
    transductive: bool
    new_classes: bool

    def length(self, default: int) -> int:
        """The length of the chains, with ``default`` standing in for ``"auto"``."""
        return default if self.chain_length is None else self.chain_length
