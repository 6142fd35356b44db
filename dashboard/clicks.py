"""A second click on a form's button gets the first one's answer, and changes nothing.

Django masks the CSRF token anew in every form that it renders. So two requests with the same path, fields and files
come from one form on one page, and no template has to take part.
"""

import json
from collections.abc import Callable
from datetime import timedelta
from hashlib import file_digest
from typing import Any, NamedTuple

from django.conf import settings
from django.contrib import messages
from django.contrib.messages.storage.base import Message
from django.contrib.messages.storage.cookie import MessageDecoder, MessageEncoder
from django.db import transaction
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.utils import timezone
from django.utils.crypto import salted_hmac

from cluster.models import Ledger
from cluster.transactions import write_lock
from dashboard.models import LastClick

SECRET = "secret"  # the tag of a message that must be neither stored nor shown again
KEPT_FOR = timedelta(minutes=2)


class _Click(NamedTuple):
    browser: str
    form: str


def once(request: HttpRequest, act: Callable[[], HttpResponse]) -> HttpResponse:
    """Calls `act` under the ledger's lock, unless this click has had an answer. Only a redirect is kept as one.

    The answer commits with the change, so a second click that waited for the lock finds it, in whichever process.
    """
    click = _click_of(request)
    with write_lock, transaction.atomic():
        Ledger.stored(lock=True)  # not `writing`: a mirror has users to edit, and the admin tries writes to undo them
        if click is None:
            return act()
        if first := _answer_to(click):
            return _repeat(request, first)
        session, earlier = request.session.session_key, len(_unshown(request))
        response = act()
        said = _unshown(request)[earlier:]
        # A repeat could not hand on the cookie of a new session.
        private = request.session.session_key != session or any(SECRET in message.tags.split() for message in said)
        if isinstance(response, HttpResponseRedirect) and not private:
            _keep(click, response.url, said)
        return response


def _click_of(request: HttpRequest) -> _Click | None:
    cookie = request.COOKIES.get(settings.CSRF_COOKIE_NAME)
    if not cookie or not request.POST.get("csrfmiddlewaretoken"):
        return None
    files = [(field, file.name, _content_digest(file)) for field, sent in request.FILES.lists() for file in sent]
    return _Click(_digest(cookie, request.user.pk), _digest(request.get_full_path(), list(request.POST.lists()), files))


def _content_digest(file: Any) -> str:
    file.seek(0)
    digest = file_digest(file.file, "sha256").hexdigest()
    file.seek(0)
    return digest


def _digest(*parts: object) -> str:
    """Keyed, as a form may hold a password."""
    return salted_hmac(__name__, json.dumps(parts), algorithm="sha256").hexdigest()


def _answer_to(click: _Click) -> LastClick | None:
    return LastClick.objects.filter(browser=click.browser, form=click.form, time__gte=timezone.now() - KEPT_FOR).first()


def _keep(click: _Click, location: str, said: list[Message]) -> None:
    now = timezone.now()
    LastClick.objects.filter(time__lt=now - KEPT_FOR).delete()
    # Django's encoder keeps apart the messages that are HTML and those that are text.
    LastClick(click.browser, click.form, location, json.dumps(said, cls=MessageEncoder), now).save()


def _repeat(request: HttpRequest, first: LastClick) -> HttpResponse:
    unshown = _unshown(request)  # the browser may have kept the first answer's cookie, though it never showed its page
    for message in json.loads(first.messages, cls=MessageDecoder):
        if message not in unshown:
            messages.add_message(request, message.level, message.message, message.extra_tags)
    return HttpResponseRedirect(first.location)


def _unshown(request: HttpRequest) -> list[Message]:
    storage: Any = messages.get_messages(request)
    waiting = list(storage)
    storage.used = False  # or reading them would count as showing them
    return waiting
