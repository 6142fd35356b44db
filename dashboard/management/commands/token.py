from argparse import ArgumentParser
from typing import Any

from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.core.management import BaseCommand, CommandError

from dashboard.access.tokens import issue
from dashboard.config import database
from dashboard.models import Token


class Command(BaseCommand):
    help = "Makes, lists or revokes a user's API tokens."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("action", choices=["create", "list", "revoke"])
        parser.add_argument("user", help="the token has this user's role")
        parser.add_argument("--name", default="default", help="tells a user's tokens apart (default: default)")
        parser.add_argument("--data-dir", metavar="DIR", help="the server's folder, unless DATABASE_URL is set")

    def handle(self, *args: Any, action: str, user: str, name: str, **options: Any) -> None:
        with database.opened():
            owner = User.objects.filter(username=user).first()
            if owner is None:
                raise CommandError(f"There is no user {user!r} in {database.location()}. `placewise user` adds one.")
            if action == "create":
                self.stdout.write(issue(_new_token(owner, name)))
            elif action == "list":
                for token in owner.tokens.order_by("created"):
                    self.stdout.write(f"{token.created:%Y-%m-%d %H:%M} {token.name!r}")
            elif not owner.tokens.filter(name=name).delete()[0]:
                raise CommandError(f"{user} has no token named {name!r}.")


def _new_token(owner: User, name: str) -> Token:
    token = Token(user=owner, name=name)
    try:
        token.full_clean(exclude=["digest"])
    except ValidationError as error:
        raise CommandError(f"{' '.join(error.messages)} Choose another --name.") from None
    return token
