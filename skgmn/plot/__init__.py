"""Pictures of an order."""

from skgmn.plot._columns import battleship, heatmap
from skgmn.plot._frames import filmstrip, joins
from skgmn.plot._path import path
from skgmn.plot._tree import tree
from skgmn.plot._trust import confidence, intervals

__all__ = ["battleship", "confidence", "filmstrip", "heatmap", "intervals", "joins", "path", "tree"]
