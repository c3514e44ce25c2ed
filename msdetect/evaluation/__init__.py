"""Scores against labels, and the papers' experiments."""
