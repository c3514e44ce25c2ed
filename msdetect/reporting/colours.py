"""The colour of each class, the same in every picture of a count."""

from itertools import cycle

from msdetect.core.count import Count

# Bright, so that they show on leaves and soil. Red is kept for missing plants.
_CROP = ("#ffe600", "#00e5ff", "#ffffff", "#7cff6b")
_OTHERS = ("#ff4dff", "#ff9100", "#7c8cff")


def class_colours(count: Count) -> list[str]:
    """A colour as #rrggbb for each of the names of the count's plants."""
    crop, others = cycle(_CROP), cycle(_OTHERS)
    names = () if count.plants is None else count.plants.names
    return [next(crop if name in count.crop_classes else others) for name in names]


def as_rgb(colour: str) -> tuple[int, ...]:
    return tuple(bytes.fromhex(colour[1:]))
