"""Find the order hidden in an unordered data set."""

__version__ = "0.1.0"
