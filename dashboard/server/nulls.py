"""PostgreSQL can neither store nor compare a null character, so none may reach it. Forms check their own fields."""

from django.http import HttpRequest, HttpResponse
from django.utils.deprecation import MiddlewareMixin

from dashboard.server.errors import bad_request
from dashboard.server.paths import API


class NullMiddleware(MiddlewareMixin):
    def process_request(self, request: HttpRequest) -> HttpResponse | None:
        if "\0" in request.path:
            return bad_request(request, ValueError("The address holds a null character"))
        if not request.path.startswith(API):  # the API refuses such a parameter, and a page's filter finds nothing
            request.META["QUERY_STRING"] = request.META.get("QUERY_STRING", "").replace("%00", "%EF%BF%BD")
        request.COOKIES = {name: value for name, value in request.COOKIES.items() if "\0" not in value}
        return None
