"""The windows in which a regressor counts."""

WINDOW = 64
STRIDE = 8
