"""Simulated imagery whose true count is known."""

from pathlib import Path
from typing import Any

from msdetect.core.errors import InputError
from msdetect.core.files import atomic_files, refuse_to_replace
from msdetect.options.simulate import SimulateOptions
from msdetect.simulation import flight, trial
from msdetect.simulation.tobacco import STAGES
from msdetect.workflows.running import workflow

_SIZE, _PLOTS = 54.0, 60


@workflow(SimulateOptions)
def simulate(options: SimulateOptions) -> dict[str, Any]:
    """Write a tobacco flight at a growth `stage`, `size` metres square, or a soybean trial of `plots` images.

    `truth` and `count` are the plants in the part kept for testing: plot.tif, or the test folder.
    """
    directory, crop = Path(options.directory), options.crop.lower()
    if directory.is_file():
        raise InputError(f"{directory} is a file. Name a folder for the simulation.")
    if crop == "tobacco":
        if options.plots is not None:
            raise InputError("--plots applies to --crop soybean. Use --size to change the tobacco field.")
        result = _tobacco(
            directory, options.seed, options.stage, _SIZE if options.size is None else options.size, options.force
        )
    elif crop == "soybean":
        if options.size is not None:
            raise InputError("--size applies to --crop tobacco. Use --plots to change the soybean trial.")
        result = _soybean(directory, options.seed, _PLOTS if options.plots is None else options.plots, options.force)
    else:
        raise InputError(f"{crop!r} cannot be simulated. Use --crop tobacco or --crop soybean.")
    return {
        "simulated": True,
        "crop": crop,
        "seed": options.seed,
        "directory": str(directory),
        "count": result["truth"],
    } | result


def _tobacco(directory: Path, seed: int, stage: int, size: float, force: bool) -> dict[str, Any]:
    mosaics = [directory / name for name in (flight.COLOUR_FILE, *flight.BAND_FILES.values())]
    paths = {
        "plot": directory / flight.PLOT_FILE,
        "labels": directory / flight.LABELS_FILE,
        "truth_labels": directory / flight.TRUTH_FILE,
    }
    for path in (*mosaics, *paths.values()):
        refuse_to_replace(path, force)
    with atomic_files(directory, record=flight.PLOT_FILE) as staging:
        truth, labelled = flight.write_flight(staging, seed, stage, size)
    return {
        "truth": truth,
        "labelled": labelled,
        "stage": stage,
        "date": STAGES[stage].flown.isoformat(),
        "size": size,
        "mosaics": [str(path) for path in mosaics],
    } | {key: str(path) for key, path in paths.items()}


def _soybean(directory: Path, seed: int, plots: int, force: bool) -> dict[str, Any]:
    paths = {
        "table": directory / trial.TABLE_FILE,
        "train": directory / trial.TRAIN_FOLDER,
        "test": directory / trial.TEST_FOLDER,
    }
    for path in paths.values():
        refuse_to_replace(path, force)
    # The plots of a larger trial would not be in the table.
    plots_there = (path for part in ("train", "test") for path in paths[part].glob(trial.PLOT_PATTERN))
    earlier = [path for path in plots_there if path.suffix in (".jpg", ".txt")]
    with atomic_files(directory, earlier, trial.TABLE_FILE) as staging:
        truth, labelled = trial.write_trial(staging, seed, plots)
    return {"truth": truth, "labelled": labelled, "plots": plots} | {key: str(path) for key, path in paths.items()}
