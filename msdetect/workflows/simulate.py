"""Simulated imagery whose true count is known."""

from pathlib import Path
from typing import NotRequired, TypedDict

from msdetect.core.errors import InputError
from msdetect.core.files import atomic_files, refuse_to_replace
from msdetect.core.notes import Note
from msdetect.options.simulate import PLOTS, SIZE, SimulateOptions
from msdetect.simulation import flight, mission, trial
from msdetect.simulation.tobacco import STAGES
from msdetect.workflows.running import workflow


class SimulateResult(TypedDict):
    simulated: bool
    crop: str
    seed: int
    directory: str
    count: int
    truth: int
    labelled: int
    notes: NotRequired[list[Note]]


class TobaccoResult(SimulateResult):
    stage: int
    date: str
    size: float
    mosaics: list[str]
    plot: str
    labels: str
    truth_labels: str
    photographs: NotRequired[int]  # This and the rest come with `mission`.
    field_truth: NotRequired[int]
    photos: NotRequired[str]
    boundary: NotRequired[str]


class SoybeanResult(SimulateResult):
    plots: int
    table: str
    train: str
    test: str


@workflow(SimulateOptions)
def simulate(options: SimulateOptions) -> TobaccoResult | SoybeanResult:
    """Write a simulated tobacco flight or soybean trial, with its labels, into a folder.

    Returns the paths of the files and the numbers of plants. `truth` and `count` are both the plants in the part kept
    for testing: plot.tif, or the test folder. `labelled` is the plants that are left to train on.
    """
    if Path(options.directory).is_file():
        raise InputError(f"{options.directory} is a file. Name a folder for the simulation.")
    return _tobacco(options) if options.crop == "tobacco" else _soybean(options)


def _tobacco(options: SimulateOptions) -> TobaccoResult:
    if options.plots is not None:
        raise InputError("A tobacco field has no plots. Give --size instead, or --crop soybean.")
    directory, size = Path(options.directory), options.size or SIZE
    mosaics = [directory / name for name in (flight.COLOUR_FILE, *flight.BAND_FILES.values())]
    plot, labels, truth_labels = (
        directory / name for name in (flight.PLOT_FILE, flight.LABELS_FILE, flight.TRUTH_FILE)
    )
    photos, boundary = directory / mission.PHOTO_FOLDER, directory / mission.BOUNDARY_FILE
    mission_paths = () if options.mission is None else (photos, boundary)
    for path in (*mosaics, plot, labels, truth_labels, *mission_paths):
        refuse_to_replace(path, options.force)
    earlier = list(photos.glob(mission.PHOTO_PATTERN)) if mission_paths else []
    with atomic_files(directory, earlier, flight.PLOT_FILE) as staging:
        truth, labelled = flight.write_flight(staging, options.seed, options.stage, size)
        if options.mission is not None:
            photographs, plants = mission.write_mission(staging, options.seed, options.stage, size, options.mission)
    result: TobaccoResult = {
        **_result(options, truth, labelled),
        "stage": options.stage,
        "date": STAGES[options.stage].flown.isoformat(),
        "size": size,
        "mosaics": [str(path) for path in mosaics],
        "plot": str(plot),
        "labels": str(labels),
        "truth_labels": str(truth_labels),
    }
    if mission_paths:
        result |= {"photographs": photographs, "field_truth": plants, "photos": str(photos), "boundary": str(boundary)}
    return result


def _soybean(options: SimulateOptions) -> SoybeanResult:
    if options.size is not None:
        raise InputError("A soybean trial has no size in metres. Give --plots instead, or --crop tobacco.")
    if options.mission is not None:
        raise InputError("A soybean trial has no flight. Leave out --mission, or give --crop tobacco.")
    directory, plots = Path(options.directory), options.plots or PLOTS
    table, train, test = (directory / name for name in (trial.TABLE_FILE, trial.TRAIN_FOLDER, trial.TEST_FOLDER))
    for path in (table, train, test):
        refuse_to_replace(path, options.force)
    # The plots of an earlier, larger trial would not be in the table.
    plots_there = (path for folder in (train, test) for path in folder.glob(trial.PLOT_PATTERN))
    earlier = [path for path in plots_there if path.suffix in (".jpg", ".txt")]
    with atomic_files(directory, earlier, trial.TABLE_FILE) as staging:
        truth, labelled = trial.write_trial(staging, options.seed, plots)
    return {
        **_result(options, truth, labelled),
        "plots": plots,
        "table": str(table),
        "train": str(train),
        "test": str(test),
    }


def _result(options: SimulateOptions, truth: int, labelled: int) -> SimulateResult:
    return {
        "simulated": True,
        "crop": options.crop,
        "seed": options.seed,
        "directory": str(Path(options.directory)),
        "count": truth,
        "truth": truth,
        "labelled": labelled,
    }
