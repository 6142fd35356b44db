from django.contrib import admin
from django.urls import include, path

urlpatterns = [
    path("v1/", include("dashboard.api.urls")),
    path("admin/", admin.site.urls),
    path("", include("dashboard.pages.urls")),
]
