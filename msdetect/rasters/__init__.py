"""One raster file, read by window."""
