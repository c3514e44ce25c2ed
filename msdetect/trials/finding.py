"""Finding the plots of a trial in its imagery."""

import numpy as np
import shapely

from msdetect.core.areas import Areas
from msdetect.core.errors import InputError, some_of
from msdetect.core.notes import inform
from msdetect.field.layout import check_plot_count, numbered_plots
from msdetect.formats.shapes import ShapeSource, as_areas
from msdetect.imagery.scene import Scene
from msdetect.options.plots import PlotsOptions
from msdetect.trials.cover import CoverMap, read_cover, transformed
from msdetect.trials.direction import find_directions
from msdetect.trials.fitting import fit_plots
from msdetect.trials.lattice import Lattice, survey_trial

_NEARLY_WHOLE, _WHOLE = 0.85, 0.97  # Shares of a plot that have imagery. The first will do in line with a whole one.
_FEW_PLOTS, _CLEAR_ALLEYS, _UNLIKE = 30, 0.7, 0.35


def find_plots(
    scene: Scene,
    rows: int | None = None,
    columns: int | None = None,
    *,
    boundary: ShapeSource | None = None,
    first_plot: int = 1,
    start: str = "top-left",
    serpentine: bool = False,
) -> Areas:
    """Find the plots of a field trial from its foliage. No model is needed, and nothing is written.

    The trial may lie at any angle and have uneven alleys, but its plots must be of one size. Each plot is fitted to
    its own plants, and one that failed keeps its place. Plots that the edge of the imagery cuts are left out, unless
    both `rows` and `columns` are given.

    Args:
        scene: The imagery, from `open_scene`.
        rows: The number of rows of plots, if known. Rows follow each other down the image, unless the numbers
            fit only the other way round.
        columns: The number of plots in a row, if known.
        boundary: Polygons outside which nothing is looked at: a file, shapely shapes or a GeoDataFrame.
        first_plot: The number of the first plot.
        start: The corner of the image at which plots, rows and columns start, such as "bottom-left".
        serpentine: Whether every second row is numbered backwards.

    Returns:
        A polygon for each plot, in the scene's CRS or else its pixels, with the attributes `plot`, `row` and `column`.

    Raises:
        InputError: The scene shows no plots, or none in the numbers given.
    """
    PlotsOptions(rows=rows, columns=columns, first_plot=first_plot, start=start)  # Checks the values.
    check_plot_count(rows or 1, columns or 1)
    cover = read_cover(scene, None if boundary is None else as_areas(boundary))
    cover, lattice, is_sideways = _search(cover, rows, columns, scene)
    boxes, has_failed = fit_plots(cover, lattice)
    foliage, seen = cover.means(lattice.boxes.reshape(-1, 2, 2)).reshape(2, *has_failed.shape)
    is_whole = seen >= _WHOLE
    is_kept = (seen >= _NEARLY_WHOLE) & is_whole.any(axis=0) & is_whole.any(axis=1)[:, None] | bool(rows and columns)
    if (is_kept & ~has_failed).sum() < is_kept.sum() / 2 or is_kept.sum() < (1 if rows or columns else 2):
        raise _no_plots(scene, bool(rows and columns))
    if not (rows or columns) and _may_be_chance(lattice, foliage[is_kept]):
        raise _no_plots(scene, has_numbers=False)

    places = np.arange(is_kept.size).reshape(is_kept.shape)
    places = places[:: -1 if start.startswith("bottom") else 1, :: -1 if start.endswith("right") else 1]
    places = places.T if is_sideways else places
    in_order = is_kept.flat[places]
    places = places[np.ix_(in_order.any(axis=1) | bool(rows), in_order.any(axis=0) | bool(columns))]
    shapes = _outlines(boxes, is_whole, cover, scene)
    shapes[~is_kept] = None
    plots = numbered_plots(shapes.flat[places], None, first_plot, serpentine)
    shapes[~has_failed] = None
    _note(lattice, plots, failed=numbered_plots(shapes.flat[places], None, first_plot, serpentine))
    return plots.on_map(scene.grid)


def _search(cover: CoverMap, rows: int | None, columns: int | None, scene: Scene) -> tuple[CoverMap, Lattice, bool]:
    """The map turned to the trial, its lattice, and whether rows follow each other across the image, not down it."""
    inner = cover.without_surroundings()  # Grass or other crops may outweigh the trial.
    views = [cover, inner] if 0 < inner.foliage.sum() < 0.8 * cover.foliage.sum() else [cover]
    surveys = [survey for view in views if (survey := survey_trial(view.turned(*find_directions(view))))]
    fits = []
    for survey in surveys:
        upright = survey.lattice(columns, rows)
        sideways = survey.lattice(rows, columns) if rows != columns else None
        if upright and not (sideways and sideways.quality > 1.1 * upright.quality):
            fits.append((survey.candidates.cover, upright, False))
        elif sideways:
            fits.append((survey.candidates.cover, sideways, True))
    if fits:
        return max(fits, key=lambda fit: fit[1].evidence)
    shown = max(filter(None, (survey.lattice() for survey in surveys)), key=lambda found: found.evidence, default=None)
    if shown is None:
        raise _no_plots(scene, bool(rows and columns))
    raise InputError(
        f"{scene.path} shows {len(shown.boxes)} rows of {len(shown.boxes[0])} plots, which does not fit the numbers "
        "given. Correct --rows and --columns or leave them out, or leave out guard plots with --boundary."
    )


def _may_be_chance(lattice: Lattice, foliage: np.ndarray) -> bool:
    """Gaps in a few weedy rows line up like alleys. Such alleys are unclear, and the plots between them unlike."""
    is_unclear = any(len(part) > 1 and part.certainty < _CLEAR_ALLEYS for part in lattice.divisions)
    return is_unclear and len(foliage) < _FEW_PLOTS and foliage.std() > _UNLIKE * foliage.mean()


def _outlines(boxes: np.ndarray, is_whole: np.ndarray, cover: CoverMap, scene: Scene) -> np.ndarray:
    """Polygons in the scene's pixels. A whole plot's border ends with the image, or it would get no count."""
    corners = np.stack([boxes[..., 0, [0, 1, 1, 0]], boxes[..., 1, [0, 0, 1, 1]]], axis=-1)
    shapes, frame = transformed(shapely.polygons(corners), cover.to_pixels), shapely.box(*scene.grid.window)
    sticks_out = is_whole & ~shapely.contains(frame, shapes)
    shapes[sticks_out] = shapely.intersection(frame, shapes[sticks_out])
    return shapes


def _note(lattice: Lattice, plots: Areas, failed: Areas) -> None:
    if lattice.is_single_rows:
        inform("plots-single-rows", "Each crop row was taken as a plot. If plots have more, give --rows and --columns.")
    if not all(division.is_seen for division in lattice.divisions):
        inform("plots-divided-evenly", "Some plots have no alley between them, so they were divided by their number.")
    if cut := len(lattice) - len(plots):
        inform("plots-cut", "The edge of the imagery cuts {plots} of the plots, which were left out.", plots=cut)
    if len(failed):
        names = some_of(failed.attributes["plot"])
        inform("plots-failed", "These plots have little or no crop, and keep their places: {plots}.", plots=names)


def _no_plots(scene: Scene, has_numbers: bool) -> InputError:
    numbers = "" if has_numbers else "--rows and --columns, or "
    return InputError(
        f"No plots were found in {scene.path}: it shows no whole plots of one size with alleys between them. "
        f"If it holds a trial, give {numbers}the trial's outline with --boundary, or its --corners."
    )
