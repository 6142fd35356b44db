from django.urls import path, re_path

from dashboard.api import system
from dashboard.api.openapi import ROUTES

urlpatterns = [
    # Nomad's, and not to be taken for a part of a job's ID.
    re_path(r"^job/.+/(?:actions?|services|versions/[^/]+/tag)$", system.unsupported),
    *(path(route, endpoint.as_view()) for route, endpoint in ROUTES.items()),
    re_path("", system.unsupported),
]
