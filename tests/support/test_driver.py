"""The driver must not let a fault of Placewise pass for a refusal."""

from contextlib import suppress

import pytest
from django.http import HttpResponse

from tests.support.driver import ApiError, ServerError
from tests.support.expect import REJECTED, refused


@pytest.mark.parametrize("status", [500, 502, 503])
def test_a_server_error_is_no_refusal(lab, monkeypatch, status):
    monkeypatch.setattr(lab.client, "generic", lambda *_, **__: HttpResponse(status=status))
    with pytest.raises(ServerError), suppress(ApiError):
        lab.get("/v1/jobs")
    with pytest.raises(ServerError):
        refused(lab, "GET", "/v1/jobs", None, (*REJECTED, status))
