"""Find the order hidden in an unordered data set."""

from skgmn._bruno import Bruno, BrunoClassifier
from skgmn._classifier import GMNClassifier
from skgmn._encoder import ImageEncoder

__all__ = ["Bruno", "BrunoClassifier", "GMNClassifier", "ImageEncoder"]

__version__ = "0.1.0"
