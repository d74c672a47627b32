"""Find the order hidden in an unordered data set."""

from skgmn._bruno import Bruno, BrunoClassifier

__all__ = ["Bruno", "BrunoClassifier"]

__version__ = "0.1.0"
