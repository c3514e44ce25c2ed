"""Aligning one band to another."""
