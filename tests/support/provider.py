"""A provider of OpenID Connect on loopback, which lets in whoever gives a subject."""

import sys

import httpx

from tests.support.services import Service


class Provider(Service):
    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def command(self):
        options = ["--host", "127.0.0.1", "--port", str(self.port), "--require-registration", "true"]
        return [sys.executable, "-m", "oidc_provider_mock", *options, "--require-nonce", "true"]

    def answers(self):
        try:
            return httpx.get(f"{self.url}/jwks", trust_env=False).is_success
        except httpx.TransportError:
            return False

    def settings_for(self, public_url):
        """Registers a client, so that its secret and the address to return to are checked."""
        wanted = {"redirect_uris": [f"{public_url}/login/sso/callback"]}
        client = httpx.post(f"{self.url}/oauth2/clients", json=wanted, trust_env=False).raise_for_status().json()
        return {
            "PLACEWISE_URL": public_url,
            "PLACEWISE_OIDC_ISSUER": self.url,
            "PLACEWISE_OIDC_CLIENT_ID": client["client_id"],
            "PLACEWISE_OIDC_CLIENT_SECRET": client["client_secret"],
        }

    def set_user(self, subject, **claims):
        httpx.put(f"{self.url}/users/{subject}", json=claims, trust_env=False).raise_for_status()
