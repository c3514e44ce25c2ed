"""Joining the sightings of one plant."""

import numpy as np


def join_pairs(first: np.ndarray, second: np.ndarray, sources: np.ndarray) -> np.ndarray:
    """For each item, its cluster's first. Pairs join in order, unless that puts two items of one source together."""
    leaders, source = list(range(len(sources))), sources.tolist()
    members: dict[int, list[int]] = {}
    for a, b in zip(first.tolist(), second.tolist()):
        kept, added = sorted((leaders[a], leaders[b]))
        ours, theirs = members.get(kept, [kept]), members.get(added, [added])
        if {source[item] for item in ours}.isdisjoint(source[item] for item in theirs):
            for item in theirs:
                leaders[item] = kept
            members[kept] = ours + theirs
            members.pop(added, None)
    return np.array(leaders, int)
