"""What all documents share: Nomad's spelling of field names, and its units."""

from typing import Any

import msgspec

Json = dict[str, Any]
JobKey = tuple[str, str]  # namespace, job ID

SECOND = 1_000_000_000  # Nomad's times and durations are in nanoseconds
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE

_ACRONYMS = {word: word.upper() for word in ("cidr", "cpu", "csi", "dns", "http", "id", "ip", "mb", "numa", "tg", "ui")}
_ACRONYMS["ids"] = "IDs"


def nomad_name(attribute: str) -> str:
    """`memory_max_mb` is `MemoryMaxMB` on the wire."""
    return "".join(_ACRONYMS.get(word, word.capitalize()) for word in attribute.split("_"))


class Document(msgspec.Struct, rename=nomad_name, frozen=True, gc=False):
    """An immutable value in Nomad's JSON shape. Change one with `msgspec.structs.replace`."""
