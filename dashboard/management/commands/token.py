from argparse import ArgumentParser
from typing import Any

from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.core.management import BaseCommand, CommandError
from django.db import transaction

from dashboard.access import ROLES
from dashboard.access.audit import note_access
from dashboard.access.roles import rights_of_token
from dashboard.access.tokens import issue
from dashboard.config import database
from dashboard.management import grants
from dashboard.models import Token


class Command(BaseCommand):
    help = "Makes, lists or revokes a user's API tokens."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("action", choices=["create", "list", "revoke"])
        parser.add_argument("user", help="the token has this user's roles")
        parser.add_argument("--name", default="default", help="tells a user's tokens apart (default: default)")
        grants.add_flags(parser, ROLES, "a new token may do no more than this role, and never more than its user")
        parser.add_argument("--data-dir", metavar="DIR", help="the server's folder, unless DATABASE_URL is set")

    def handle(self, *args: Any, action: str, user: str, name: str, **options: Any) -> None:
        limits = grants.pairs_of(options["role"], options["namespace"], "operator")
        if limits and action != "create":
            raise CommandError("--role and --namespace are for a new token. To change one, revoke it and make another.")
        lines = []
        with database.opened(), transaction.atomic():
            owner = User.objects.filter(username=user).first()
            if owner is None:
                raise CommandError(f"There is no user {user!r} in {database.location()}. `placewise user` adds one.")
            if action == "create":
                lines.append(_issued(_new_token(owner, name), limits))
            elif action == "list":
                for token in owner.tokens.order_by("created"):
                    lines.append(f"{token.created:%Y-%m-%d %H:%M} {token.name!r}: {rights_of_token(token)}")
            elif owner.tokens.filter(name=name).delete()[0]:
                note_access(f"Token {name} of {user} was revoked by a command.")
            else:
                raise CommandError(f"{user} has no token named {name!r}.")
        for line in lines:
            self.stdout.write(line)


def _issued(token: Token, limits: list[tuple[str, str]]) -> str:
    secret = issue(token)
    for role, namespace in limits:
        token.grants.create(role=role, namespace=namespace)
        if namespace and not rights_of_token(token).may("viewer", namespace):
            raise CommandError(f"{token.user} has no role in {namespace}, so neither would the token.")
    note_access(f"Token {token} was added by a command (roles: {rights_of_token(token)}).")
    return secret


def _new_token(owner: User, name: str) -> Token:
    token = Token(user=owner, name=name)
    try:
        token.full_clean(exclude=["digest"])
    except ValidationError as error:
        raise CommandError(f"{' '.join(error.messages)} Choose another --name.") from None
    return token
