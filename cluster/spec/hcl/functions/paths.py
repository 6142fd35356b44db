"""Functions on paths and files. Only a caller that names the job's folder lets them touch the machine."""

import base64
import os
import posixpath
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

from cluster.spec.hcl.constraints import unchanged
from cluster.spec.hcl.errors import Fault, quoted
from cluster.spec.hcl.functions.signature import Function
from cluster.spec.hcl.limits import MAX_CHARACTERS, check_characters, check_items
from cluster.spec.hcl.values import Set, Value, make_set, to_string

_ALTERNATIVES = re.compile(r"\{([^{}]*+)\}")


def _resolve(folder: Path, path: str) -> Path:
    return folder / os.path.expanduser(path)


def _read(folder: Path, path: str) -> bytes:
    file = _resolve(folder, path)
    if not file.is_file():
        raise Fault(f"there is no file {quoted(path)} in {folder}")
    with file.open("rb") as stream:
        data = stream.read(MAX_CHARACTERS + 1)
    check_characters(len(data))
    return data


def _file(folder: Path, path: str) -> str:
    try:
        return _read(folder, path).decode()
    except UnicodeDecodeError:
        raise Fault(f"{quoted(path)} is not UTF-8 text; use filebase64() for other files") from None


def _fileset(folder: Path, path: str, pattern: str) -> Set:
    root, patterns, found = _resolve(folder, path), [pattern], []
    for tried, pattern in enumerate(patterns):
        check_items(tried + len(patterns))
        if choice := _ALTERNATIVES.search(pattern):
            patterns += [pattern[: choice.start()] + each + pattern[choice.end() :] for each in choice[1].split(",")]
        else:
            matches = root.glob(f"{pattern}/*" if pattern.endswith("**") else pattern)
            found += [file.relative_to(root).as_posix() for file in matches if file.is_file()]
    return make_set(found)


def _on_machine(body: Callable[..., Value], folder: Path, *arguments: str) -> Value:
    try:
        return body(folder, *arguments)
    except (OSError, ValueError, NotImplementedError) as error:  # pathlib raises the last for an absolute pattern
        raise Fault(f"{quoted(arguments[-1])} cannot be read: {getattr(error, 'strerror', error)}") from None


def _refuse(*_: Value) -> Value:
    raise Fault(
        "the server does not read files for a job. Put the content in a heredoc or a variable, "
        "or run `placewise why FILE`, which reads the files beside the job"
    )


def _basename(path: str) -> str:
    return posixpath.basename(path.rstrip("/")) or path[:1] or "."


_ON_TEXT = {
    "basename": Function(_basename, [to_string]),
    "dirname": Function(lambda path: posixpath.normpath(posixpath.dirname(path)), [to_string]),
}
_ON_MACHINE: dict[str, tuple[Callable[..., Value], int]] = {
    "abspath": (lambda folder, path: os.path.abspath(folder / path), 1),
    "file": (_file, 1),
    "filebase64": (lambda folder, path: base64.b64encode(_read(folder, path)).decode(), 1),
    "fileexists": (lambda folder, path: _resolve(folder, path).is_file(), 1),
    "fileset": (_fileset, 2),
    "pathexpand": (lambda folder, path: os.path.expanduser(path), 1),
}


def functions(folder: Path | None) -> dict[str, Function]:
    if folder is None:
        return _ON_TEXT | dict.fromkeys(_ON_MACHINE, Function(_refuse, rest=unchanged))
    return _ON_TEXT | {
        name: Function(partial(_on_machine, body, folder), [to_string] * count, steps=50)
        for name, (body, count) in _ON_MACHINE.items()
    }
