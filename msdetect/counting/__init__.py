"""Tiles, runtimes and seams."""
