"""The kinds of value that the commands' flags take."""

from argparse import ArgumentTypeError

from cluster.spec.base import SECOND
from cluster.spec.hcl.durations import parse_duration
from cluster.spec.hcl.errors import Fault


def variable(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not name or not equals:
        raise ArgumentTypeError(f"{text!r} is not of the form name=value")
    return name, value


def duration(text: str) -> float:
    try:
        return parse_duration(f"{text}s" if text.isdigit() else text) / SECOND
    except Fault as fault:
        raise ArgumentTypeError(str(fault)) from None
