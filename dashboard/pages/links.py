"""Addresses for names that may hold any text."""

import re

from django.urls import reverse

_ESCAPED = re.compile(r"~(2E|2F|7E)")


class Segment:
    """Any name as one segment of a path. `%2F` won't do: servers decode it, and browsers resolve `%2E%2E`."""

    regex = r"[^/\x00]+"

    def to_python(self, value: str) -> str:
        return _ESCAPED.sub(lambda match: chr(int(match[1], 16)), value)

    def to_url(self, value: str) -> str:
        return re.sub(r"[~/]|^\.(?=\.?\Z)", lambda match: f"~{ord(match[0]):X}", value)


def job_url(namespace: str, id: str, tab: str = "job") -> str:
    return reverse(f"pages:{tab}", args=[namespace, id])
