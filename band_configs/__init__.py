"""Band sets and camera profiles, as data."""
