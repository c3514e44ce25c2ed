"""The result of counting one scene."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from msdetect.core.areas import Areas
from msdetect.core.classes import chosen_classes, crop_classes, is_weed
from msdetect.core.corrections import ByHand, Corrections
from msdetect.core.errors import listed
from msdetect.core.files import PathLike
from msdetect.core.grid import Grid
from msdetect.core.notes import Note, warn
from msdetect.core.plants import Plants

if TYPE_CHECKING:
    from msdetect.imagery.scene import Scene


@dataclass(frozen=True, eq=False)
class CountMap:
    """Plants per cell, from a regressor. Cell (0, 0) starts at the grid's corner."""

    values: np.ndarray
    cell: tuple[float, float]  # Width and height in the grid's pixels.


@dataclass(frozen=True, eq=False)
class Overview:
    """A small picture of a whole scene."""

    pixels: np.ndarray  # (height, width, 3) RGB.
    scale: np.ndarray  # Its pixels per pixel of the scene, across and down.


@dataclass(frozen=True, eq=False)
class Count:
    """The plants in one scene, from `count_scene` or `read_count`.

    `total` is the number of crop plants. `plants` has every plant of every class; a regressor gives a `count_map`
    instead. Geometry is in the scene's pixels, and `grid.to_map` turns it into map coordinates. `doubts` says why
    the count may be wrong, and `notes` what else happened on the way; both hold `Note`s.
    """

    source: Path
    grid: Grid
    covered: Areas  # The ground that was counted: valid pixels inside any boundary or plots.
    plants: Plants | None = None
    count_map: CountMap | None = None
    bands: tuple[str, ...] = ()  # The source's own, in order, so that it can be opened again.
    tiles: tuple[Path, ...] = ()  # The files of a mosaic in tiles, whose `source` is their folder.
    date: str | None = None  # Of the flight, as YYYY-MM-DD, where the imagery tells.
    model: dict[str, Any] = field(default_factory=dict)  # `name`, `id`, `arch` and the card's `validation`.
    doubts: tuple[str, ...] = ()
    notes: tuple[Note, ...] = ()
    signature: str | None = None  # Of the scene's content. Format version 1 has none.
    boundary: Areas | None = None  # As given to the count, in pixels.
    plots: Areas | None = None  # The same, with their attributes.
    plot_id: str | None = None
    chosen_classes: tuple[str, ...] = ()  # Those that the user asked for, which then all count as the crop.
    by_hand: ByHand = field(default_factory=ByHand)
    model_plants: Plants | None = field(default=None, repr=False)  # Those before any corrections, if it has some.
    details: dict[str, Any] = field(default_factory=dict)  # The settings, the scale and any trait, for result.json.
    overview: Overview | None = field(default=None, repr=False)  # This and `scene` are not stored.
    scene: "Scene | None" = field(default=None, repr=False)

    @property
    def total(self) -> float:
        """The number of crop plants. It is whole unless it comes from a count map."""
        if self.count_map is not None:
            return float(self.count_map.values.sum(dtype=float))
        return int(self.is_crop.sum())

    @property
    def crop_classes(self) -> tuple[str, ...]:
        """The classes in `total`: those asked for, or else all but the weeds."""
        return self.chosen_classes or (() if self.plants is None else crop_classes(self.plants.names))

    @property
    def is_crop(self) -> np.ndarray:
        """For each of `plants`, whether it is in `total`."""
        if self.plants is None:
            return np.empty(0, bool)
        return np.isin(self.plants.names, self.crop_classes)[self.plants.classes]

    @property
    def crop(self) -> "Count":
        """The same count with only the crop's plants."""
        return self if self.plants is None else replace(self, plants=self.plants.of_classes(self.crop_classes))

    def of_classes(self, classes: str | Sequence[str] | None) -> "Count":
        """With only these classes, given as "A,B" or a list, all of which count in `total`. None changes nothing."""
        if not classes or self.plants is None:
            return self
        names = chosen_classes(classes, self.plants.names)
        return replace(self, plants=self.plants.of_classes(names), chosen_classes=names)

    def corrected(self, corrections: Corrections) -> "Count":
        """With a person's corrections, as far as they concern the ground and the classes that were counted."""
        if self.plants is None or not corrections:
            return self
        added = corrections.added[self.covered.locate(corrections.added.centres) >= 0]
        if self.chosen_classes:
            added = added.of_classes(self.chosen_classes)
        elif len(self.plants.names) == 1:  # Another model may call the same crop by another name.
            added = added[np.array([not is_weed(name) for name in added.class_names], bool)]
            added = replace(added, classes=np.zeros(len(added), int), names=self.plants.names)
        plants, by_hand = replace(corrections, added=added).apply(self.plants)
        by_hand = ByHand(*map(sum, zip(self.by_hand, by_hand)))
        return replace(self, plants=plants, by_hand=by_hand, model_plants=self.uncorrected.plants)

    @property
    def uncorrected(self) -> "Count":
        """The count as the model made it."""
        if self.model_plants is None:
            return self
        return replace(self, plants=self.model_plants, model_plants=None, by_hand=ByHand())

    def to_geodataframe(self) -> Any:
        """A GeoDataFrame with a point for each plant and the columns of plants.csv. It needs the `geopandas` extra.

        The points are in the scene's CRS, or in pixels if it has none.
        """
        from msdetect.reporting.results import plants_frame

        return plants_frame(self)

    def plot(self, axes: Any = None) -> Any:
        """Draw the plants over the scene, in its pixels, and return the matplotlib Figure.

        It is a new figure, unless you give the `axes` to draw on.
        """
        from msdetect.reporting.count_figure import count_figure

        return count_figure(self, axes)

    def save(self, folder: PathLike) -> Path:
        """Write the files that `msdetect count` writes into `folder`, and return its path.

        An earlier count there is replaced, but any of its files that you have changed are kept in a subfolder.
        """
        from msdetect.reporting.results import write_count

        write_count(self, Path(folder))
        return Path(folder)


def warn_of_several_crops(count: Count) -> None:
    """Warn if plants of several classes are all in the total, although the user did not choose them."""
    crop = [] if count.plants is None else [name for name in count.plants.names_in_use if name in count.crop_classes]
    if len(crop) > 1 and not count.chosen_classes:
        warn(
            "several-crops",
            "The classes {classes} are all counted as the crop. If some are not, name the crop with --classes.",
            classes=listed(crop),
        )
