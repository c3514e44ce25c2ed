"""The networks, for any number of bands."""
