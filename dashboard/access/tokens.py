"""API tokens. Only a digest is stored; a token has 256 random bits, so a fast hash is enough."""

import hashlib
import secrets

from django.contrib.auth.models import User

from dashboard.models import Token


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


def issue(token: Token) -> str:
    """Saves a new token, and returns the secret that is never shown again."""
    secret = secrets.token_hex(32)
    token.digest = _digest(secret)
    token.save()
    return secret


def owner_of(secret: str) -> User | None:
    return User.objects.filter(tokens__digest=_digest(secret), is_active=True).first()
