"""The cells and windows in which networks count, in working pixels."""

WINDOW = 64
STRIDE = 8
DENSITY_SIGMA = 4.0  # Of the Gaussian that a plant is in a detector's density map.
