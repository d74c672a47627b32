"""Chains over rows: how each method learns its transition and finds an order."""
