"""Data whose true order is known, and episodes for few-shot classes."""

from skgmn.datasets._clips import load_cockatoo, load_mri
from skgmn.datasets._episodes import few_shot_episodes
from skgmn.datasets._moving_digits import make_moving_digits

__all__ = ["few_shot_episodes", "load_cockatoo", "load_mri", "make_moving_digits"]
