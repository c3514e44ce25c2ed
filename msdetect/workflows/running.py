"""From a function of a command's options to the public function that takes them as arguments and keywords."""

import inspect
from collections.abc import Callable, Mapping
from functools import wraps
from typing import Any, ParamSpec, TypeVar, cast

from msdetect.core.notes import collect_notes
from msdetect.options.declaration import Options, declarations

P = ParamSpec("P")
OptionsT = TypeVar("OptionsT", bound=Options)
Result = TypeVar("Result", bound=Mapping[str, Any])


def workflow(options: Callable[P, OptionsT]) -> Callable[[Callable[[OptionsT], Result]], Callable[P, Result]]:
    """The public function has the signature of `options`. Its result gains the `notes` that were made on the way."""

    def decorate(run: Callable[[OptionsT], Result]) -> Callable[P, Result]:
        @wraps(run)
        def call(*arguments: P.args, **keywords: P.kwargs) -> Result:
            with collect_notes() as notes:
                result = run(options(*arguments, **keywords))
            return cast(Result, {**result, "notes": result.get("notes", notes)})

        parameters = [one.replace(annotation=one.empty) for one in inspect.signature(options).parameters.values()]
        vars(call)["__signature__"] = inspect.Signature(parameters)
        call.__doc__ = described(run.__doc__, options)
        return call

    return decorate


def described(docstring: str | None, options: Any) -> str:
    """A docstring followed by a line for each of the options."""
    lines = [f"    {declared.name}: {declared.option.help}" for declared in declarations(options)]
    return "\n".join([inspect.cleandoc(docstring or ""), "", "Options:", *lines])
