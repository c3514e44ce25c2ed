"""What the commands share: their making from options, progress on standard error, and one result on standard output."""

import inspect
import json
import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import GenericAlias
from typing import TYPE_CHECKING, Annotated, Any

import typer

import msdetect
from msdetect.core.errors import explained, is_expected
from msdetect.core.progress import listen
from msdetect.options.declaration import Declared, Options, declarations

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

WordReader = Callable[[typer.Context], dict[str, Any]]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object and nothing else.")]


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
    except Exception as error:
        if not is_expected(error):
            raise
        display.end_bars()
        print(f"Error: {explained(error)}", file=sys.stderr)
        raise typer.Exit(BAD_INPUT) from error
    finally:
        display.end_bars()
        logger.removeHandler(display)


def command(options: type[Options], read_words: WordReader | None = None) -> Callable[[Callable[..., str]], None]:
    """Add the command that has the decorated function's name and help, and these options.

    The function puts the workflow's result into words. Its other parameters are options of the command line alone.
    `read_words` takes the words that are no option, and returns values for some of the options.
    """

    def register(in_words: Callable[..., str]) -> None:
        own = dict(list(inspect.signature(in_words).parameters.items())[1:])

        def run(context: typer.Context, **given: Any) -> None:
            values = {declared.name: given[declared.name] for declared in declarations(options)}
            with running():
                result = getattr(msdetect, in_words.__name__)(**values | (read_words(context) if read_words else {}))
                text = in_words(result, **{name: given[name] for name in own})
            show(given["as_json"], result, text)
            if result.get("failed"):
                raise typer.Exit(BAD_INPUT)

        common = {"as_json": _parameter("as_json", Json, False), "context": _parameter("context", typer.Context)}
        extra = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in (own | common).values()]
        vars(run)["__signature__"] = inspect.Signature([*map(_declared_parameter, declarations(options)), *extra])
        settings = {"allow_extra_args": True, "ignore_unknown_options": True} if read_words else None
        app.command(in_words.__name__, help=in_words.__doc__, context_settings=settings)(run)

    return register


def _declared_parameter(declared: Declared) -> inspect.Parameter:
    option = declared.option
    shown: dict[str, Any] = {"help": option.help, "metavar": option.metavar or "|".join(option.choices) or None}
    flags = [declared.flag, *filter(None, [option.short])] if declared.default is not True else []  # Or --x/--no-x.
    usage = typer.Argument(**shown) if declared.is_argument else typer.Option(*flags, **shown)
    kind = GenericAlias(list, declared.kind) if option.is_repeated else declared.kind
    default = inspect.Parameter.empty if declared.default is ... else declared.default
    return _parameter(declared.name, Annotated[kind, usage], default)


def _parameter(name: str, annotation: Any, default: Any = inspect.Parameter.empty) -> inspect.Parameter:
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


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
