from django.conf import settings
from django.contrib import admin
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.views import LogoutView
from django.urls import include, path
from django.views.generic import RedirectView, TemplateView

from dashboard.access.sign_in import SignIn
from dashboard.api.system import Metrics
from dashboard.server import errors

urlpatterns = [
    path("v1/", include("dashboard.api.urls")),
    path("metrics", Metrics.as_view(route="metrics")),
    path("api", TemplateView.as_view(template_name="api.html"), name="api"),
    path("login", SignIn.as_view(), name="login"),
    *([path("", include("dashboard.access.oidc"))] if settings.SIGN_ON else []),
    path("logout", login_not_required(LogoutView.as_view()), name="logout"),
    path("admin", RedirectView.as_view(pattern_name="admin:index")),
    path("admin/", admin.site.urls),
    path("", include("dashboard.pages.urls")),
]

handler400 = errors.bad_request
handler403 = errors.forbidden
handler404 = errors.not_found
handler500 = errors.server_error
