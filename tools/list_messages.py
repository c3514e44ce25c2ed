"""List the sentences that the web page and the report can show, and compare a catalogue with them.

    python tools/list_messages.py         what zh.json lacks, and what it holds that is no longer used
    python tools/list_messages.py --all   every sentence

A message is a text that is given to an error or a note, or is written as a sentence, or as a stage such as "Counting".
"""

import argparse
import ast
import json
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from itertools import product
from pathlib import Path

from msdetect.core.language import options_in, sentences

PACKAGE = Path(__file__).parents[1] / "msdetect"
# Only a terminal or a Python program shows what these say.
_NOT_IN_PAGE = re.compile(
    r"cli/|simulation/|/(compare|convert|demo|simulate|slices?|evaluate|evaluation_\w+|info|cluster|in_memory)\.py"
    r"|evaluation/(?!hand_counts)|networks/(checkpoints|deepness)|rasters/memory|web/server"
)
# Which argument is the message.
_MESSAGE_AT = {"warn": 1, "inform": 1, "HTTPException": 1, "InputError": 0, "AssistantError": 1, "OSError": 0}
_HELP = re.compile(r"Option|Field|Query|\w+_option|\w+_argument|compile")
_MESSAGE = re.compile(r"[A-Z{].* .*[\w})]\.|.*[\w})]\. [A-Z{].*|[A-Z][a-z]+ing( [^`]*)?")
_FIELD = re.compile(r"\{[^{}]*\}")

Scope = ast.Module | ast.FunctionDef | ast.AsyncFunctionDef


def needed() -> dict[str, str]:
    """Each sentence, with {} for its names and numbers, and each option's name, with the file that it comes from."""
    rewordings = (text for english, text in read_catalogue("page").items() if " " in english)
    found = dict.fromkeys(_templates(*rewordings), "core/messages/page.json")
    for name, module in _modules().items():
        for node, scopes, is_message in _texts(module, (module,)):
            texts = [text for text in _variants(node, scopes) if is_message or _MESSAGE.fullmatch(text)]
            found |= dict.fromkeys(_templates(*texts), name)
        if name.startswith("options/") and name != "options/declaration.py":
            found |= dict.fromkeys(_declared_options(module), name)
    return found | {option: name for sentence, name in found.items() for option in options_in(sentence)}


def unused(catalogue: dict[str, str]) -> list[str]:
    """Beside what is needed, a catalogue may hold any phrase of the source that can fill a field."""
    texts = (
        text
        for module in _modules().values()
        for node, scopes, _ in _texts(module, (module,))
        for text in _variants(node, scopes)
    )
    return sorted(catalogue.keys() - needed().keys() - set(texts))


def read_catalogue(name: str) -> dict[str, str]:
    return json.loads((PACKAGE / "core" / "messages" / f"{name}.json").read_bytes())


def _templates(*texts: str) -> list[str]:
    templates = (sentence for text in texts for sentence in sentences(_FIELD.sub("{}", text)))
    return [template for template in templates if re.search("[a-z]{2}", template)]


@cache
def _modules() -> dict[str, ast.Module]:
    paths = {path.relative_to(PACKAGE).as_posix(): path for path in sorted(PACKAGE.rglob("*.py"))}
    return {name: ast.parse(path.read_bytes()) for name, path in paths.items() if not _NOT_IN_PAGE.search(name)}


def _texts(node: ast.AST, scopes: tuple[Scope, ...]) -> Iterator[tuple[ast.AST, tuple[Scope, ...], bool]]:
    """Each text but docstrings, types and help, with the functions around it and whether it is surely a message."""
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
        return
    if isinstance(node, ast.JoinedStr) or (isinstance(node, ast.Constant) and isinstance(node.value, str)):
        yield node, scopes, False
        return
    if isinstance(node, ast.Call):
        if _HELP.fullmatch(_called(node)):
            return
        if (place := _MESSAGE_AT.get(_called(node), len(node.args))) < len(node.args):
            yield node.args[place], scopes, True
        if _called(node) == "ValueError" and re.match("f?'[a-z]", ast.unparse(node.args)):
            yield node.args[0], scopes, True  # A parser's reason, which an InputError repeats.
    for child in ast.iter_child_nodes(node):
        if child not in (getattr(node, "annotation", None), getattr(node, "returns", None)):
            yield from _texts(child, (child, *scopes) if isinstance(child, Scope) else scopes)


def _variants(node: ast.AST, scopes: tuple[Scope, ...]) -> list[str]:
    """The texts that an expression can give, with {} for what the source does not tell."""
    match node:
        case ast.Constant(value=str(text)):
            return [text]
        case ast.JoinedStr(values=parts):
            return ["".join(texts) for texts in product(*(_variants(part, scopes) for part in parts))]
        case ast.FormattedValue(conversion=-1, format_spec=None):
            return _variants(node.value, scopes)
        case ast.BinOp(left=ast.Constant(value=str(text)), op=ast.Mult()):
            return [text, ""]
        case ast.BinOp(op=ast.Add()) if (left := _variants(node.left, scopes)) != ["{}"]:
            return ["".join(texts) for texts in product(left, _variants(node.right, scopes))]
        case ast.IfExp():
            choices = [(node.body, scopes), (node.orelse, scopes)]
        case ast.BoolOp():
            choices = [(value, scopes) for value in node.values]
        case ast.Name():
            choices = _values(node.id, scopes)
        case _:
            choices = []
    return list(dict.fromkeys(text for choice in choices for text in _variants(*choice))) or ["{}"]


def _values(name: str, scopes: tuple[Scope, ...]) -> list[tuple[ast.AST, tuple[Scope, ...]]]:
    """What is assigned to a variable, or given to a parameter if every caller gives a literal."""
    for scope in scopes:
        if isinstance(scope, ast.Module):  # A constant that is one word is a name, such as a file's.
            return [(value, scopes) for value in _assignments(scope)[name] if " " in str(getattr(value, "value", ""))]
        parameters = [parameter.arg for parameter in scope.args.args]
        if name in parameters:
            given = [value for call in _calls()[scope.name] for value in call.args[parameters.index(name) :][:1]]
            return [(value, ()) for value in given] if all(isinstance(value, ast.Constant) for value in given) else []
        if values := _assignments(scope)[name]:
            return [(value, scopes[scopes.index(scope) :] if len(values) == 1 else ()) for value in values]
    return []


@cache
def _assignments(scope: Scope) -> dict[str, list[ast.AST]]:
    values = defaultdict(list)
    for node in scope.body if isinstance(scope, ast.Module) else ast.walk(scope):
        if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name):
            values[node.targets[0].id].append(node.value)
    return values


@cache
def _calls() -> dict[str, list[ast.Call]]:
    calls = defaultdict(list)
    for module in _modules().values():
        for node in ast.walk(module):
            if isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
                calls[node.func.id].append(node)
    return calls


def _called(call: ast.Call) -> str:
    return getattr(call.func, "id", None) or getattr(call.func, "attr", "")


def _declared_options(module: ast.Module) -> list[str]:
    """Any of them can be named in the error for a value that is out of range."""
    classes = (node for node in module.body if isinstance(node, ast.ClassDef))
    fields = (node.target for options in classes for node in options.body if isinstance(node, ast.AnnAssign))
    return ["--" + name.replace("_", "-") for name in map(ast.unparse, fields) if name != "_"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--all", action="store_true")
    parser.add_argument("--language", default="zh")
    arguments = parser.parse_args()
    catalogue = read_catalogue(arguments.language)
    for sentence, name in needed().items():
        if arguments.all or sentence not in catalogue:
            print(f"{name}\t{sentence}")
    for sentence in unused(catalogue) + unused(read_catalogue("page")):
        print(f"no longer used\t{sentence}")


if __name__ == "__main__":
    main()
