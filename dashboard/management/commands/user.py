from argparse import ArgumentParser
from typing import Any

from django.contrib.auth.models import Group, User
from django.core.exceptions import ValidationError
from django.core.management import BaseCommand, CommandError
from django.db import transaction

from dashboard.access import ROLES, Role
from dashboard.access.roles import roles_of
from dashboard.config import database


class Command(BaseCommand):
    help = "Adds a user, or changes one's role or password."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name")
        parser.add_argument("--role", choices=ROLES, type=str.lower, help="a new user is a viewer unless this is given")
        parser.add_argument("--reset-password", action="store_true", help="generates a new one")
        parser.add_argument("--data-dir", metavar="DIR", help="the server's folder, unless DATABASE_URL is set")

    def handle(self, *args: Any, name: str, role: Role | None, reset_password: bool, **options: Any) -> None:
        with database.opened(), transaction.atomic():
            user = User.objects.filter(username=name).first() or _new_user(name)
            role = role or (None if user.pk else "viewer")
            password = database.new_password() if reset_password or not user.pk else ""
            if password:
                user.set_password(password)
            if role:
                user.is_staff = user.is_superuser or role == "operator"
            user.save()
            if role:
                user.groups.set([*user.groups.exclude(name__in=ROLES), Group.objects.get(name=role)])
            self.stdout.write(f"{name} has the role {(('none', *roles_of(user)))[-1]} in {database.location()}.")
        if password:
            self.stdout.write(f"The password is {password} (shown only this once).")


def _new_user(name: str) -> User:
    user = User(username=name)
    try:
        user.full_clean(exclude=["password"])
    except ValidationError as error:
        raise CommandError(" ".join(error.messages)) from None
    return user
