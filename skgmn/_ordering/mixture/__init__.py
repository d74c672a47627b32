"""Rows of several sequences, with no labels: telling them apart, and a chain for each."""
