"""What the servers keep beside the cluster: credentials, the workers' signs of life, and the answers to forms."""

from typing import cast

from django.conf import settings
from django.core.exceptions import ValidationError
from django.db import models

from cluster.spec.node_rules import NAME
from dashboard.rights import EVERYWHERE, ROLES, Role


class Token(models.Model):
    """Lets a program act as a user. Deleting it revokes it."""

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="tokens")
    name = models.CharField(max_length=100, help_text="What it is for, such as ci or prometheus.")
    digest = models.CharField(max_length=64, unique=True, editable=False)
    created = models.DateTimeField(auto_now_add=True)

    class Meta:
        verbose_name = "API token"
        constraints = [models.UniqueConstraint(name="token_name", fields=["user", "name"])]

    def __str__(self) -> str:
        return f"{self.name} of {self.user}"


class Grant(models.Model):
    """A role for one user, group or token. A token's grants only narrow what its user may do."""

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="grants", null=True, editable=False)
    group = models.ForeignKey("auth.Group", models.CASCADE, related_name="grants", null=True, editable=False)
    token = models.ForeignKey(Token, models.CASCADE, related_name="grants", null=True, editable=False)
    role = models.CharField(max_length=20, choices=[(role, role) for role in ROLES])
    namespace = models.CharField(max_length=128, blank=True, help_text="Leave it empty for every namespace.")
    from_sign_on = models.BooleanField(default=False, editable=False)  # such grants are replaced at each sign-in

    class Meta:
        verbose_name = "role"

    def __str__(self) -> str:
        return f"{self.role} in {self.namespace or 'every namespace'}"

    def clean(self) -> None:
        self.namespace = namespace_of_grant(self.namespace)

    @property
    def pair(self) -> tuple[Role, str]:
        return cast(Role, self.role), self.namespace


def namespace_of_grant(text: str) -> str:
    """It need not exist yet."""
    if (name := text.strip()) in (EVERYWHERE, "*"):
        return EVERYWHERE
    if not NAME.fullmatch(name):
        raise ValidationError(f"{name!r:.140} is no namespace's name, which is 1 to 128 letters, digits and -.")
    return name


class Identity(models.Model):
    """Ties a user to an account at a provider of single sign-on. Names and addresses can change hands; this can't."""

    user = models.OneToOneField(settings.AUTH_USER_MODEL, models.CASCADE, related_name="identity")
    issuer = models.TextField()
    subject = models.TextField()
    signed_in = models.DateTimeField()

    class Meta:
        constraints = [models.UniqueConstraint(name="identity_subject", fields=["issuer", "subject"])]

    def __str__(self) -> str:
        return f"{self.subject} at {self.issuer}"


class FailedSignIn(models.Model):
    username = models.TextField()
    address = models.TextField()
    time = models.DateTimeField(auto_now_add=True, db_index=True)

    def __str__(self) -> str:
        return f"{self.username} from {self.address}"


class SecretKey(models.Model):
    """One row, for servers that share a database and no folder."""

    value = models.TextField()

    def __str__(self) -> str:
        return "Secret key"


class Worker(models.Model):
    """A process that runs passes. Its figures are here so that any server can report them."""

    name = models.TextField(primary_key=True)
    pulse_document = models.TextField()
    seen_at = models.BigIntegerField()

    def __str__(self) -> str:
        return self.name


class LastClick(models.Model):
    """The answer to the last form that a browser sent, to give again if the same form follows."""

    browser = models.CharField(max_length=64, primary_key=True)
    form = models.CharField(max_length=64)
    location = models.TextField()
    messages = models.TextField()
    time = models.DateTimeField(db_index=True)

    def __str__(self) -> str:
        return self.location
