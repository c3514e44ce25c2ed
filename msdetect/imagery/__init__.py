"""Scenes: from a path to named, aligned bands, and on to what networks and people see."""
