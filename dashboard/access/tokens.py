"""API tokens. Only a digest is stored; a token has 256 random bits, so a fast hash is enough."""

import hashlib
import re
import secrets
from datetime import timedelta

from django.conf import settings
from django.contrib.auth.models import User
from django.db.models import F
from django.utils import timezone

from dashboard.access.roles import holding, rights_of_user
from dashboard.models import Token
from dashboard.rights import Rights

_SECRET_ID = re.compile(r"[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}")


def is_nomad_token(text: str) -> bool:
    """Nothing else is sent to Nomad. Placewise's own tokens have another shape."""
    return settings.NOMAD_TOKENS and bool(_SECRET_ID.fullmatch(text))


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


def issue(token: Token) -> str:
    """Saves a new token, and returns the secret that is never shown again."""
    secret = secrets.token_hex(32)
    token.digest = _digest(secret)
    token.save()
    return secret


def owner_of(secret: str) -> User | None:
    """The token's user, with no more rights than the token's own grants give, if it has any."""
    owners = User.objects.filter(tokens__digest=_digest(secret), is_active=True)
    if days := settings.SIGN_ON_TOKEN_DAYS:  # only a sign-in shows that the provider still vouches for someone
        owners = owners.exclude(identity__signed_in__lt=timezone.now() - timedelta(days=days))
    rows = list(owners.annotate(role=F("tokens__grants__role"), namespace=F("tokens__grants__namespace")))
    if not rows or not rows[0].role:
        return next(iter(rows), None)
    limit = Rights.of((row.role, row.namespace) for row in rows)
    return holding(rows[0], rights_of_user(rows[0]).within(limit))
