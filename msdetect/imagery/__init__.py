"""Cameras, scenes, registration and stacking."""
