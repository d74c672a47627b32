"""Costs in, permutation out. Kernels do a bounded amount of work and return."""
