"""Plots, rows, gaps and survival: geometry, no pixels."""
