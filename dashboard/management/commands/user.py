from argparse import ArgumentParser
from typing import Any

from django.contrib.auth.models import Group, User
from django.core.exceptions import ValidationError
from django.core.management import BaseCommand, CommandError
from django.db import transaction

from dashboard.access import EVERYWHERE, ROLES
from dashboard.access.audit import note_access
from dashboard.access.roles import rights_of_user
from dashboard.config import database
from dashboard.management import grants

_NONE = "none"


class Command(BaseCommand):
    help = "Adds a user, or changes one's roles or password."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name")
        grants.add_flags(parser, [*ROLES, _NONE], "a new user is a viewer unless this is given; none takes a role away")
        parser.add_argument("--reset-password", action="store_true", help="generates a new one")
        parser.add_argument("--data-dir", metavar="DIR", help="the server's folder, unless DATABASE_URL is set")

    def handle(self, *args: Any, name: str, reset_password: bool, **options: Any) -> None:
        asked = grants.pairs_of(options["role"], options["namespace"], "viewer")
        with database.opened(), transaction.atomic():
            user = User.objects.filter(username=name).first() or _new_user(name)
            is_new = not user.pk
            if asked and not (is_new or options["role"]):
                raise CommandError(f"Say which --role {name} is to have in that namespace.")
            password = database.new_password() if reset_password or is_new else ""
            if password:
                user.set_password(password)
            user.save()
            _give(user, asked or [("viewer", EVERYWHERE)] * is_new)
            rights = rights_of_user(user)
            if asked or password:
                note_access(f"User {name} was {'added' if is_new else 'changed'} by a command (roles: {rights}).")
            doubts = grants.doubts(asked)
        self.stdout.write(" ".join([f"{name} has the role {rights} in {database.location()}.", *doubts]))
        if password:
            self.stdout.write(f"The password is {password} (shown only this once).")


def _give(user: User, asked: list[tuple[str, str]]) -> None:
    """A role in one namespace would mean nothing beside the same or a higher one everywhere, so that one goes."""
    own = user.grants.filter(from_sign_on=False)
    for role, namespace in sorted(asked, key=lambda pair: pair[1] == EVERYWHERE):
        own.filter(namespace=namespace).delete()
        covering = ROLES if namespace == EVERYWHERE else () if role == _NONE else ROLES[ROLES.index(role) :]
        own.filter(namespace=EVERYWHERE, role__in=covering).delete()
        user.groups.remove(*Group.objects.filter(name__in=covering))
        if role != _NONE and namespace == EVERYWHERE:
            user.groups.add(Group.objects.get_or_create(name=role)[0])
        elif role != _NONE:
            user.grants.create(role=role, namespace=namespace)
        if covering:
            user.is_staff = user.is_superuser or user.groups.filter(name="operator").exists()
    user.save()


def _new_user(name: str) -> User:
    user = User(username=name)
    try:
        user.full_clean(exclude=["password"])
    except ValidationError as error:
        raise CommandError(" ".join(error.messages)) from None
    return user
