"""A soybean trial, written as plot images with point labels and a table of treatments."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from msdetect.core.parallel import ordered_map
from msdetect.core.progress import track
from msdetect.formats.tables import write_table
from msdetect.imagery.pictures import write_picture
from msdetect.simulation.soybean import soybean_plot

TABLE_FILE, TRAIN_FOLDER, TEST_FOLDER = "plots.csv", "train", "test"
PLOT_PATTERN = "soybean_[0-9][0-9][0-9][0-9].*"
TEST_EVERY = 5  # Shares no factor with the 12 treatments, so each is tested equally often.


def write_trial(folder: Path, seed: int, plots: int) -> tuple[int, int]:
    """Write the plots. Returns the numbers of seedlings in the test plots and in the training plots."""

    def write_plot(number: int) -> dict[str, Any]:
        pixels, plants, traits = soybean_plot(seed, number)
        stem = folder / (TRAIN_FOLDER if (number + 1) % TEST_EVERY else TEST_FOLDER) / f"soybean_{number + 1:04}"
        write_picture(stem.with_suffix(".jpg"), np.dstack(tuple(pixels)))
        np.savetxt(stem.with_suffix(".txt"), plants.centres, "%.1f", ",", encoding="utf-8")
        return {"plot": stem.name, **asdict(traits), "count": len(plants)}

    for part in (TRAIN_FOLDER, TEST_FOLDER):
        (folder / part).mkdir()
    rows = list(track(ordered_map(write_plot, range(plots)), "Simulating", plots))
    columns = {column: [row[column] for row in rows] for column in rows[0]}
    write_table(folder / TABLE_FILE, columns)
    tested = sum(columns["count"][TEST_EVERY - 1 :: TEST_EVERY])
    return tested, sum(columns["count"]) - tested
