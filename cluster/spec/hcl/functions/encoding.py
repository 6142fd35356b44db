"""Functions that encode, decode and hash."""

import base64
import csv
import hashlib
import io
import json
import re
import uuid
from decimal import Decimal
from urllib.parse import quote_plus

import yaml

from cluster.spec.hcl import values
from cluster.spec.hcl.constraints import unchanged
from cluster.spec.hcl.errors import Fault, quoted
from cluster.spec.hcl.functions.signature import PER_CHARACTER, Function
from cluster.spec.hcl.limits import check_depth, check_items, too_deep
from cluster.spec.hcl.values import List, Value, to_string

_GO_JSON_ESCAPES = {ord(char): f"\\u{ord(char):04x}" for char in "<>&\u2028\u2029"}
_UUID_NAMESPACES = {
    "dns": uuid.NAMESPACE_DNS,
    "url": uuid.NAMESPACE_URL,
    "oid": uuid.NAMESPACE_OID,
    "x500": uuid.NAMESPACE_X500,
}
_YAML_TAG = "tag:yaml.org,2002:"
_YAML_WORDS: dict[str, bool | None] = {
    spelling: value
    for value, words in ((True, "y yes on true"), (False, "n no off false"), (None, "~ null"))
    for word in words.split()
    for spelling in (word, word.upper(), word.capitalize())
} | {"": None}


def jsonencode(value: Value) -> str:
    if isinstance(value, list):
        return f"[{','.join(map(jsonencode, value))}]"
    if isinstance(value, dict):
        return f"{{{','.join(f'{jsonencode(key)}:{jsonencode(item)}' for key, item in values.pairs(value))}}}"
    if isinstance(value, Decimal):
        return to_string(value)
    return json.dumps(value, ensure_ascii=False).translate(_GO_JSON_ESCAPES)


def _jsondecode(text: str) -> Value:
    try:
        return values.from_json(text)
    except Fault as fault:
        fault.at = None  # an offset in the argument, not in the file
        raise


def _base64decode(text: str) -> str:
    try:
        return base64.b64decode(re.sub("[\r\n]", "", text), validate=True).decode()
    except ValueError:
        raise Fault(f"{quoted(text)} is not UTF-8 text in base64") from None


def _csvdecode(text: str) -> List:
    try:
        header, *rows = filter(None, csv.reader(io.StringIO(text), strict=True))
        records = List(dict(zip(header, row, strict=True)) for row in rows)
    except (csv.Error, ValueError):
        raise Fault("the text must be CSV with a header, and as many fields on each line") from None
    if len(set(header)) < len(header):
        raise Fault("the header names a column twice")
    return records


def _yaml_node(value: Value) -> yaml.Node:
    if isinstance(value, list):
        return yaml.SequenceNode(f"{_YAML_TAG}seq", list(map(_yaml_node, value)))
    if isinstance(value, dict):
        entries = [(_yaml_node(key), _yaml_node(item)) for key, item in values.pairs(value)]
        return yaml.MappingNode(f"{_YAML_TAG}map", entries)
    if isinstance(value, str):
        return yaml.ScalarNode(f"{_YAML_TAG}str", value, style="|" if "\n" in value else '"')
    return yaml.ScalarNode(f"{_YAML_TAG}str", jsonencode(value))


def _yamlencode(value: Value) -> str:
    # The base dumper takes every scalar for a string, so it adds no tags or quotes of its own.
    is_plain = not isinstance(value, str | list | dict)
    return str(yaml.serialize(_yaml_node(value), Dumper=yaml.CBaseDumper, allow_unicode=True, explicit_end=is_plain))


class _YamlReader:
    """Counts what it makes, because aliases can multiply a short text."""

    def __init__(self) -> None:
        self._made = 0

    def value(self, node: yaml.Node, depth: int = 0) -> Value:
        self._made += 1
        check_items(self._made)
        check_depth(depth)
        if isinstance(node, yaml.ScalarNode):
            return str(node.value) if node.style else _yaml_scalar(node.value)
        if isinstance(node, yaml.SequenceNode):
            return [self.value(item, depth + 1) for item in node.value]
        mapping: dict[str, Value] = {}
        for key, item in node.value:
            name, value = to_string(self.value(key, depth + 1)), self.value(item, depth + 1)
            mapping |= values.to_mapping(value) if name == "<<" and not key.style else {name: value}
        return mapping


def _yaml_scalar(text: str) -> Value:
    if re.fullmatch("[0-9]{4}-[0-9]{2}-[0-9]{2}", text):
        return f"{text}T00:00:00Z"
    if re.fullmatch("0x[0-9a-fA-F]{1,16}|0o[0-7]{1,22}", text):
        return Decimal(int(text, 0))
    return values.to_number(text) if values.NUMBER.fullmatch(text) else _YAML_WORDS.get(text, text)


def _check_yaml_depth(text: str) -> None:
    """Before it is composed: that recurses without a limit, and each open bracket slows every token after it."""
    depth = 0
    for event in yaml.parse(text, Loader=yaml.CBaseLoader):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        check_depth(depth - 1)


def _yamldecode(text: str) -> Value:
    try:
        _check_yaml_depth(text)
        node = yaml.compose(text, Loader=yaml.CBaseLoader)
        return None if node is None else _YamlReader().value(node)
    except (yaml.YAMLError, ValueError, OverflowError) as error:
        if "nesting depth" in str(getattr(error, "problem", "")):  # libyaml's own limit, met while it looks ahead
            raise too_deep() from None
        raise Fault(
            f"not valid YAML: {getattr(error, 'problem', None) or 'it holds a character that is not allowed'}"
        ) from None


def _uuidv5(namespace: str, name: str) -> str:
    try:
        return str(uuid.uuid5(_UUID_NAMESPACES.get(namespace) or uuid.UUID(namespace), name))
    except ValueError:
        raise Fault(f"the namespace must be a UUID or one of {', '.join(_UUID_NAMESPACES)}") from None


def _hash(algorithm: str) -> Function:
    return Function(lambda text: hashlib.new(algorithm, text.encode(), usedforsecurity=False).hexdigest(), [to_string])


def _not_offered(*_: Value) -> Value:
    raise Fault("Placewise does not offer this function; work out its result beforehand and pass it as a variable")


FUNCTIONS = {
    "base64decode": Function(_base64decode, [to_string]),
    "base64encode": Function(lambda text: base64.b64encode(text.encode()).decode(), [to_string]),
    "bcrypt": Function(_not_offered, rest=unchanged),
    "csvdecode": Function(_csvdecode, [to_string], effort=8),
    "jsondecode": Function(_jsondecode, [to_string], effort=2, steps=10),
    "jsonencode": Function(jsonencode, [unchanged]),
    "rsadecrypt": Function(_not_offered, rest=unchanged),
    "urlencode": Function(quote_plus, [to_string], effort=2),
    "uuidv4": Function(lambda: str(uuid.uuid4())),
    "uuidv5": Function(_uuidv5, [to_string] * 2),
    "yamldecode": Function(_yamldecode, [to_string], effort=8 * PER_CHARACTER, steps=50),
    "yamlencode": Function(_yamlencode, [unchanged], steps=20),
} | {algorithm: _hash(algorithm) for algorithm in ("md5", "sha1", "sha256", "sha512")}
