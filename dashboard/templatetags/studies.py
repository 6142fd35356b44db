"""For the pages of studies."""

import re

from django import template

from cluster import models
from scheduler.studies.shapes.purchase import money
from scheduler.studies.shapes.report import StudyStub

register = template.Library()
register.filter(money)


def _parted(text: str) -> list[str]:
    return [*re.split(r"(?<=\.) ", text, maxsplit=1), ""]


@register.filter
def first_sentence(text: str) -> str:
    return _parted(text)[0]


@register.filter
def other_sentences(text: str) -> str:
    return _parted(text)[1]


@register.filter
def is_outrun(study: StudyStub) -> bool:
    """The cluster has changed since, in more than that stuck jobs were tried again."""
    tables = models.Ledger.read().tables
    return any(index > study.index for table, index in tables.items() if table != models.Evaluation.table)
