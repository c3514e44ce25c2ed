"""Band names, band sets, and profiles of cameras and mosaic programs, as data."""
