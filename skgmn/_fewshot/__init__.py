"""Classifying from a few examples, by the chain within a class."""
