"""Patches for a person to correct, filled with suggested plants."""
