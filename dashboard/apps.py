from django.apps import AppConfig
from django.contrib.admin import apps as admin_apps


class DashboardConfig(AppConfig):
    name = "dashboard"
    verbose_name = "Access"  # the admin shows only its tokens


class AdminConfig(admin_apps.AdminConfig):
    default = False
    default_site = "dashboard.admin_site.AdminSite"
