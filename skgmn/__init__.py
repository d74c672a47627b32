"""Find the order hidden in an unordered data set."""

from skgmn._bruno import Bruno, BrunoClassifier
from skgmn._classifier import GMNClassifier
from skgmn._encoder import ImageEncoder
from skgmn._io import load, save
from skgmn._orderer import GenerativeMarkovOrderer

__all__ = [
    "Bruno",
    "BrunoClassifier",
    "GMNClassifier",
    "GenerativeMarkovOrderer",
    "ImageEncoder",
    "load",
    "save",
]

__version__ = "0.1.0"
