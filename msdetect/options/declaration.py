"""How an option is declared. Nothing here loads a large library, so `--help` stays quick."""

import math
import os
from dataclasses import MISSING, dataclass, fields
from numbers import Integral, Real
from typing import Annotated, Any, get_args, get_origin

from msdetect.core.errors import InputError
from msdetect.core.files import PathLike


@dataclass(frozen=True)
class Option:
    """What an option means and accepts. It annotates a field of an `Options` class."""

    help: str
    metavar: str | None = None
    least: float | None = None
    most: float | None = None
    choices: tuple[str, ...] = ()
    short: str | None = None
    is_repeated: bool = False  # The command line takes it several times, and gives a list.
    is_input: bool = False  # It names a file to read, which the REST API looks for inside the project.
    is_local: bool = False  # The REST API does not offer it: it chooses where to write or what to connect to.


@dataclass(frozen=True)
class Declared:
    """One field of an `Options` class."""

    name: str
    option: Option
    kind: type  # What a command line or a request gives: str, int, float or bool.
    default: Any  # `...` if there is none.
    is_argument: bool

    @property
    def flag(self) -> str:
        return self.name.upper() if self.is_argument else f"--{self.name.replace('_', '-')}"

    def check(self, value: Any) -> None:
        for item in value if self.option.is_repeated and isinstance(value, list | tuple) else [value]:
            self._check_item(item)

    def _check_item(self, value: Any) -> None:
        if self.option.choices and value not in self.option.choices:
            raise InputError(f"{self.flag} cannot be {value!r}. Choose one of {', '.join(self.option.choices)}.")
        if self.kind not in (int, float):
            return
        least, most = self.option.least, self.option.most
        is_number = isinstance(value, Integral) or (self.kind is float and isinstance(value, Real))
        if not (is_number and -math.inf < value < math.inf and _is_between(value, least, most)):
            limits = "" if least is None else f" from {least}" + (" upwards" if most is None else f" to {most}")
            raise InputError(f"{self.flag} cannot be {value}. Give a {'whole ' * (self.kind is int)}number{limits}.")


@dataclass(frozen=True, kw_only=True)
class Options:
    """The base of each command's options. Fields that are not keyword-only are its arguments."""

    def __post_init__(self) -> None:
        for declared in declarations(type(self)):
            value = getattr(self, declared.name)
            if value is not None:
                declared.check(value)


@dataclass(frozen=True, kw_only=True)
class InProject(Options):
    project: Annotated[
        PathLike, Option("The folder that holds models/, labels/ and results. Default: this one.", "DIR", is_local=True)
    ] = os.curdir


def declarations(options: Any) -> list[Declared]:
    """The fields of an `Options` class: its arguments, its own options, then those that it inherits."""
    own = vars(options).get("__annotations__", ())
    found = []
    for field in sorted(fields(options), key=lambda field: (field.kw_only, field.name not in own)):
        annotation, option = get_args(field.type)
        kind = next(kind for kind in (str, bool, float, int) if kind in _members(annotation))
        found.append(
            Declared(field.name, option, kind, ... if field.default is MISSING else field.default, not field.kw_only)
        )
    return found


def _members(annotation: Any) -> set[Any]:
    """The plain types in a union or a sequence."""
    return set().union(*map(_members, get_args(annotation))) if get_origin(annotation) else {annotation}


def _is_between(value: float, least: float | None, most: float | None) -> bool:
    return (least is None or value >= least) and (most is None or value <= most)
