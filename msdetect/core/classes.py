"""Which classes of plant are meant: those that the user names, or the crop."""

import re
from collections.abc import Sequence

from msdetect.core.errors import InputError, listed

_CROP = re.compile(r"crops?|作物|农作物", re.IGNORECASE)
_WEED = re.compile(
    r"(?<!sea)weed(?!.?free)|^(rye|barnyard|crab|black)?.?grass(es)?$|volunteer|broad.?lea|sedge|thistle|palmer|foxtail"
    r"|lambs.?quarter|^(other|unknown|background|no[nt]?.?(plant|crop))s?$"
    r"|[杂雜雑野]草|^草$|unkr[aä]ut|beikraut|onkruid|maleza|malas?.hierba|daninha|^ervas?$|adventice|mauvaises?.herbe"
    r"|infestant|сорн",
    re.IGNORECASE,
)


def crop_classes(names: Sequence[str]) -> tuple[str, ...]:
    """The class called "crop"; otherwise all that are not called weeds; otherwise all."""
    called_crop = [name for name in names if _CROP.fullmatch(name.strip())]
    return tuple(called_crop or [name for name in names if not is_weed(name)] or names)


def is_weed(name: str) -> bool:
    return bool(_WEED.search(name.strip()))


def chosen_classes(asked: str | Sequence[str], names: Sequence[str]) -> tuple[str, ...]:
    """Those of `names` that were asked for, as A,B or as a list, in any letter case."""
    wanted = {word.strip().casefold() for word in (asked.split(",") if isinstance(asked, str) else asked)}
    if unknown := sorted(wanted - {name.casefold() for name in names}):
        raise InputError(f"There is no class {unknown[0]!r}. Give --classes some of: {listed(names)}.")
    return tuple(name for name in names if name.casefold() in wanted)
