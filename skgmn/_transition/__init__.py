"""Densities of the next row given the current one, as torch modules. They know no orders."""
