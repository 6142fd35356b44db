"""The flags --role and --namespace, which the commands for users and tokens share."""

from argparse import ArgumentParser
from collections.abc import Sequence

from django.core.exceptions import ValidationError
from django.core.management import CommandError

from cluster import models
from dashboard.access import EVERYWHERE
from dashboard.models import namespace_of_grant


def add_flags(parser: ArgumentParser, roles: Sequence[str], about_role: str) -> None:
    parser.add_argument("--role", action="append", choices=roles, type=str.lower, help=about_role)
    parser.add_argument("--namespace", action="append", help="the role holds there alone; may be repeated")


def pairs_of(roles: str | list[str] | None, namespaces: str | list[str] | None, usual: str) -> list[tuple[str, str]]:
    """One role for all the namespaces, or one for each. Empty if neither flag was given."""
    roles, namespaces = ([flag] if isinstance(flag, str) else flag or [] for flag in (roles, namespaces))
    if not namespaces:
        return [(role, EVERYWHERE) for role in roles[-1:]]
    if "" in map(str.strip, namespaces):  # as from a variable that is not set
        raise CommandError("--namespace is empty. Leave it out for a role that holds everywhere.")
    if len(roles) > 1 and len(roles) != len(namespaces):
        raise CommandError("Give one --role for all the namespaces, or one before each --namespace.")
    try:
        names = list(map(namespace_of_grant, namespaces))
    except ValidationError as error:
        raise CommandError(" ".join(error.messages)) from None
    return list(zip(roles if len(roles) > 1 else (roles or [usual]) * len(names), names, strict=True))


def doubts(grants: Sequence[tuple[str, str]]) -> list[str]:
    """A namespace may come later, or be one that a mirror has not read yet."""
    names = {namespace for _, namespace in grants} - {EVERYWHERE, "default"}
    unknown = names - set(models.Namespace.objects.values_list("name", flat=True))
    return [f"There is no namespace {name} yet." for name in sorted(unknown)]
