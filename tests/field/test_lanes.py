import numpy as np
import pytest

from msdetect.field.gaps import find_gaps
from msdetect.field.rows import find_rows
from msdetect.simulation.tobacco import TobaccoField


@pytest.mark.parametrize(("seed", "size"), [(0, 30), (1, 54), (2, 54), (3, 40), (4, 30), (5, 54)])
def test_lanes_between_blocks_of_slanting_rows_are_not_gaps(seed, size):
    plants = TobaccoField(seed, 1, size).plants.centres
    replant = find_gaps(find_rows(plants)).replant
    for along, places in zip(plants.T, (replant.real, replant.imag)):
        ordered = np.sort(along)
        widest = np.diff(ordered).argmax()  # A lane crosses the field each way.
        assert ordered[widest + 1] - ordered[widest] > 2
        assert not ((places > ordered[widest] + 0.5) & (places < ordered[widest + 1] - 0.5)).any()
    assert len(replant) > 0.02 * len(plants)
