"""What the commands share: options, progress on standard error, and one result on standard output."""

import json
import logging
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from msdetect.core.errors import InputError, explained
from msdetect.core.progress import listen

if TYPE_CHECKING:
    from rich.progress import Progress, TaskID

BAD_INPUT = 2
_QUIET_SECONDS = 1.0  # Work that ends sooner shows no progress.
_LOG_EVERY_SECONDS = 15.0

app = typer.Typer(
    help="Count plants in RGB and multispectral drone imagery.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)

Json = Annotated[bool, typer.Option("--json", help="Print one JSON object and nothing else.")]
Force = Annotated[bool, typer.Option("--force", help="Replace an existing output.")]
Seed = Annotated[int, typer.Option(min=0, help="Seed for everything random.")]
Bands = Annotated[str | None, typer.Option(metavar="SET", help="A band set such as RGN or Band-7, or R,G,NIR.")]
SourceBands = Annotated[str | None, typer.Option(metavar="R,G,B,NIR", help="The order of the bands in the raster.")]
Boundary = Annotated[Path | None, typer.Option(metavar="SHAPES", help="Use only the ground inside these polygons.")]
Plots = Annotated[Path | None, typer.Option(metavar="SHAPES", help="Plot boundaries.")]
Classes = Annotated[str | None, typer.Option(metavar="A,B", help="The label classes that are plants.")]
Conf = Annotated[float | None, typer.Option(min=0.001, max=1, help="Confidence threshold, instead of the model's.")]
Model = Annotated[str | None, typer.Option(metavar="M.msd", help="A model, or 'starter'. Default: newest in models/.")]
Preset = Annotated[
    str | None, typer.Option(metavar="NAME", help="A paper's own settings: tobacco-paper, soybean-paper.")
]
Device = Annotated[str, typer.Option(metavar="NAME", help="cpu, cuda, or auto: a GPU where it is faster.")]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")]
Val = Annotated[Path | None, typer.Option(metavar="DATA", help="Labelled imagery on which to calibrate.")]
Tile = Annotated[int | None, typer.Option(help="A tile's side in the model's working pixels. Default: 640.")]
Overlap = Annotated[int, typer.Option(help="How far tiles overlap, in the same pixels.")]
Merge = Annotated[str | None, typer.Option(metavar="RULE", help="How seams are merged: strip or paper.")]
PlotId = Annotated[str | None, typer.Option(metavar="COLUMN", help="The column that names the plots.")]
Radius = Annotated[
    str | None, typer.Option(metavar="6m|12px", help="Match within this distance. Default: from point labels' spacing.")
]
Weights = Annotated[str | None, typer.Option(metavar="W", help="Start from an .msd, a .pt, starter or none.")]
Minutes = Annotated[float | None, typer.Option(metavar="M", help="Train a model for this long.")]
Epochs = Annotated[int | None, typer.Option(help="Pass over the labelled ground this many times.")]
Batch = Annotated[int | None, typer.Option(help="Crops in a step.")]
Traits = Annotated[Path | None, typer.Option(metavar="TABLE", help="The plots' traits, a line for each.")]
Stratify = Annotated[str | None, typer.Option(metavar="COLUMN", help="Spread held-out plots over a trait.")]


@app.callback()
def _commands() -> None:
    """Count plants in RGB and multispectral drone imagery."""


@contextmanager
def running() -> Iterator[None]:
    """Show the block's progress and remarks, and turn bad input into one message and exit status 2."""
    display = _Display()
    logger = logging.getLogger("msdetect")
    logger.setLevel(logging.INFO)
    logger.addHandler(display)
    try:
        with listen(display.advance):
            yield
    except (InputError, OSError, MemoryError) as error:
        display.end_bars()
        print(f"Error: {explained(error)}", file=sys.stderr)
        raise typer.Exit(BAD_INPUT) from error
    finally:
        display.end_bars()
        logger.removeHandler(display)


def show(as_json: bool, result: dict[str, Any], text: str) -> None:
    print(json.dumps(result, default=str, allow_nan=False) if as_json else text)


class _Display(logging.Handler):
    """Bars on a terminal; an occasional line in a log."""

    def __init__(self) -> None:
        super().__init__()
        self._started: dict[str, tuple[float, float]] = {}
        self._logged = time.monotonic()
        self._bars: Progress | None = None
        self._tasks: dict[str, TaskID] = {}

    def emit(self, record: logging.LogRecord) -> None:
        print(record.getMessage(), file=sys.stderr)

    def advance(self, stage: str, done: float, total: float) -> None:
        now = time.monotonic()
        started, done_before = self._started.setdefault(stage, (now, done))
        if done >= total:
            del self._started[stage]
            if self._bars and stage in self._tasks:
                self._bars.remove_task(self._tasks.pop(stage))
        elif now - started > _QUIET_SECONDS and sys.stderr.isatty():
            self._draw(stage, done, total)
        elif now - max(started, self._logged) > _LOG_EVERY_SECONDS and done > done_before:
            self._logged = now
            left = round((now - started) * (total - done) / (done - done_before))
            print(f"{stage}: {done / total:.0%}, {left // 60}:{left % 60:02} left", file=sys.stderr)

    def _draw(self, stage: str, done: float, total: float) -> None:
        from rich.console import Console
        from rich.markup import escape
        from rich.progress import Progress

        if self._bars is None:
            self._bars = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
            self._bars.start()
        if stage not in self._tasks:
            self._tasks[stage] = self._bars.add_task(escape(stage))
        self._bars.update(self._tasks[stage], completed=done, total=total)

    def end_bars(self) -> None:
        if self._bars:
            self._bars.stop()
