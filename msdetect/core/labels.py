"""Plants that someone marked, and the ground on which they marked every one."""

from dataclasses import dataclass

from msdetect.core.areas import Areas
from msdetect.core.plants import Plants


@dataclass(frozen=True, eq=False)
class Labels:
    """Both parts are in a scene's pixels. Outside `complete`, ground without a label may still hold a plant."""

    plants: Plants
    complete: Areas | None = None  # None where the whole scene is labelled.
