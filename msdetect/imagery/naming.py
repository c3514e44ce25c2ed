"""Which band of a raster is which."""

import re
from collections.abc import Sequence

import numpy as np
from rasterio.enums import ColorInterp

from msdetect.cameras.metadata import Metadata
from msdetect.core.bands import ALPHA, COLOUR, NARROW_TWIN, camera_bands, distinct, known_band, split_bands
from msdetect.core.errors import InputError
from msdetect.core.notes import inform
from msdetect.rasters.raster import Raster

_EXAMPLES = {1: "NIR", 2: "NR,NIR", 3: "R,G,B", 5: "NB,NG,NR,RE,NIR", 7: "R,G,B,NG,NR,RE,NIR"}
_TAGGED_AS_COLOUR = [ColorInterp.red, ColorInterp.green, ColorInterp.blue]


class UnknownBandsError(InputError):
    """Nothing in the file settles the order of its bands."""


def name_bands(raster: Raster, source_bands: str | Sequence[str] | None = None) -> tuple[str, ...]:
    """A name for each of the file's bands, with `ALPHA` for a mask."""
    if source_bands:
        return _as_typed(raster, camera_bands(split_bands(source_bands)))
    has_mask = ends_in_mask(raster)
    count = len(raster.dtypes) - has_mask
    names = _described(raster.descriptions[:count]) or _implied(raster, count)
    if not names:
        raise UnknownBandsError(
            f"{raster.path} has {count} band{'s' * (count > 1)}{' and a mask' * has_mask} without known names. "
            f"Give their order with --source-bands, for example --source-bands {_likely_order(raster, count)}"
        )
    return (*names, *[ALPHA] * has_mask)


def band_in_metadata(raster: Raster) -> str | None:
    """The band that a multispectral camera wrote into its frame."""
    band = known_band(Metadata(raster).text("BandName"))
    return band and NARROW_TWIN.get(band, band)


def band_in_file_name(stem: str) -> str | None:
    """The band that a name such as `field_red edge` or `NIR_june` tells, if it tells just one."""
    words = re.findall(r"(?i)red[ _-]?edge|near[ _-]?i(?:nfrared|r)|[^\W_]+", stem)
    bands = {known_band(word) for word in words if len(word) > 1 or word == words[-1]} - {None, ALPHA}
    return NARROW_TWIN.get(band := str(bands.pop()), band) if len(bands) == 1 else None


def _likely_order(raster: Raster, count: int) -> str:
    """Metashape writes by wavelength, and the cameras with four narrow bands (Mavic 3M, Sequoia) have no blue."""
    if count == 4:
        return "R,G,B,NIR" if raster.dtypes[0] == np.uint8 else "NG,NR,RE,NIR"
    return _EXAMPLES.get(count, "NB,NG,NR,RE,NIR,…")


def _as_typed(raster: Raster, names: list[str]) -> tuple[str, ...]:
    count = len(raster.dtypes)
    if len(names) == count - 1 and ALPHA not in names and (ends_in_mask(raster) or _flags_alpha(raster)):
        names = [*names, ALPHA]
    if len(names) != count or names == [ALPHA]:
        raise InputError(
            f"{raster.path} has {count} band{'s' * (count > 1)}, but --source-bands names {len(names)} "
            f"({','.join(names)}). Name every band in order, and call a mask alpha."
        )
    return distinct(names)


def _described(descriptions: list[str]) -> list[str] | None:
    if not all(re.search(r"[^\W_]", text) for text in descriptions) or not any(map(known_band, descriptions)):
        return None
    names = camera_bands(descriptions)
    return names if len(set(names)) == len(names) and names != [ALPHA] else None


def _implied(raster: Raster, count: int) -> Sequence[str] | None:
    if count == 1:
        band = band_in_metadata(raster) or band_in_file_name((*raster.files, raster.path)[0].stem)
        return [band] if band else None
    if any(known_band(text) not in (None, band) for text, band in zip(raster.descriptions[:count], (*COLOUR, "NIR"))):
        return None
    if count == 3:
        return COLOUR[::-1] if raster.colours[:3] == _TAGGED_AS_COLOUR[::-1] else COLOUR
    if count == 4 and _is_colour_with_infrared(raster):
        inform("fourth-band-is-nir", "The four 8-bit bands are read as R,G,B,NIR. --source-bands gives another order.")
        return (*COLOUR, "NIR")
    return None


def _is_colour_with_infrared(raster: Raster) -> bool:
    """GDAL tags any four 8-bit bands as colour, so the pixels must agree: the fourth is the odd one out."""
    if raster.colours[:3] != _TAGGED_AS_COLOUR or raster.dtypes[0] != np.uint8 or raster.sample.shape[1] < 2:
        return False
    with np.errstate(invalid="ignore", divide="ignore"):
        likeness = np.corrcoef(raster.sample[:4])
    return bool(likeness[0, 2] > max(likeness[2, 3], 0.5))


def _flags_alpha(raster: Raster) -> bool:
    return raster.colours[-1] == ColorInterp.alpha


def ends_in_mask(raster: Raster) -> bool:
    """Whether the last band is a mask. Its values decide: masks go unflagged, and infrared gets flagged as alpha."""
    if len(raster.dtypes) == 1:
        return False
    if band := known_band(raster.descriptions[-1]):
        return band == ALPHA
    if len(raster.dtypes) == 3:
        return False
    values = raster.sample[-1]
    if not values.size:
        return _flags_alpha(raster) or len(raster.dtypes) == 4
    opaque = values.max()
    return bool((values == opaque).mean() > 0.6 and (_flags_alpha(raster) or opaque in (1, 255, 65535)))
