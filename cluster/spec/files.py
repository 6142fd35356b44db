"""Job, quota and node files as people save them, in HCL or JSON."""

import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from cluster.spec.admission import unwrap
from cluster.spec.base import Json
from cluster.spec.blame import Blame
from cluster.spec.errors import Invalid
from cluster.spec.hcl import HclError, parse_job, parse_quota
from cluster.spec.hcl.errors import line_of
from cluster.spec.hcl.lexer import clean
from cluster.spec.outline import hcl_outline, json_outline
from cluster.spec.reading import InvalidJson, folded, load_json

_JSON_START = re.compile(r"\ufeff?(?:\s++|(?://|#)[^\n]*+|/\*.*?\*/)*+[{\[]", re.DOTALL)  # HCL never starts so


def read_job_file(
    data: bytes | str,
    *,
    variables: Mapping[str, str] = {},
    var_files: Sequence[str] = (),
    ambient: Mapping[str, str] = {},
    folder: Path | None = None,
) -> Json:
    """The job in the API's JSON, without the `Job` wrapper. The options are `parse_job`'s, and apply only to HCL."""
    text = text_of(data)
    if not is_json(text):
        return parse_job(text, variables=variables, var_files=var_files, ambient=ambient, folder=folder)
    job = unwrap(load_json_file(text))
    if len(job) == 1 and "group" in folded(*job.values()):
        raise Invalid("This is HCL written as JSON. Convert it to the API's JSON with `nomad job run -output FILE`")
    return job


def read_quota_file(data: bytes | str) -> list[Json]:
    """From HCL, one quota. From JSON, one, a list, or `{"Quotas": […]}`."""
    text = text_of(data)
    return _documents(load_json_file(text), "quota") if is_json(text) else [parse_quota(text)]


def read_nodes_file(data: bytes | str) -> list[Json]:
    """From JSON: one node, a list, or `{"Nodes": […]}`."""
    text = text_of(data)
    if re.match(r"\s*\w+\s*[=\"{]", text):
        raise Invalid("This is HCL, as in a quota or a job. Nodes are given in JSON")
    return _documents(load_json_file(text), "node")


def locate_all(text: str, problems: Sequence[str], read_job: Callable[[str], Json] = read_job_file) -> list[int | None]:
    """The line that causes each of `admit`'s problems. `read_job` reads the file as then, with its variables."""
    try:
        text = clean(text)
        outline = json_outline(text) if is_json(text) else hcl_outline(text)
    except HclError:
        return [None] * len(problems)
    causes = map(Blame(text, outline, read_job).cause_of, problems)
    return [None if cause is outline else line_of(text, cause.at) for cause in causes]


def text_of(data: bytes | str) -> str:
    try:
        text = data if isinstance(data, str) else data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise Invalid(f"The text on line {line} is not UTF-8. Save the file as UTF-8") from None
    if not text.removeprefix("\ufeff").strip():
        raise Invalid("The file is empty")
    return text


def is_json(text: str) -> bool:
    return _JSON_START.match(text) is not None


def load_json_file(text: str) -> Any:
    try:
        return load_json(text.encode(errors="surrogatepass"))
    except InvalidJson as error:
        lines = text.removeprefix("\ufeff").split("\n")
        at = sum(len(line) + 1 for line in lines[: error.line - 1]) + error.column - 1
        habit = _habit("\n".join(lines), at)
        raise InvalidJson(habit, error.line, error.column) if habit else error from None


def _habit(text: str, at: int) -> str:
    """What people type that JSON does not allow, if that is what stands here."""
    if text.startswith(("//", "/*", "#"), at):
        return "JSON has no comments"
    if text.startswith("`", at):
        return "remove the Markdown fence"
    if text.startswith(("}", "]"), at) and text[:at].rstrip().endswith(","):
        return "JSON has no comma after the last item"
    return ""


def _documents(document: Any, noun: str) -> list[Json]:
    fields = folded(document)
    found = fields.get(f"{noun}s", fields.get(noun, document))
    documents = found if isinstance(found, list) else [found]
    odd = next((at for at, each in enumerate(documents) if not isinstance(each, dict)), None)
    if not documents or odd is not None:
        forms = f'The file must hold one {noun} as a JSON object, a list of them, or {{"{noun.title()}s": [...]}}'
        raise Invalid(f"{forms}, but {noun.title()}s[{odd}] is no object" if len(documents) > 1 else forms)
    return documents
