"""A form acts once, however often it is sent, and every sending is told that one outcome.

Each drawing of a form has a random id. The first request with that id and content claims a row and runs the
view. A repeat waits for it. If the view redirected, the repeat gets the same redirect and messages. If it
answered with a page, such as an error or a question, it runs again.
"""

import json
import secrets
import time
from collections.abc import Callable
from datetime import timedelta
from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.middleware.csrf import get_token
from django.utils import timezone
from django.utils.crypto import salted_hmac
from django.utils.html import format_html
from django.utils.safestring import SafeString
from django_htmx.http import HttpResponseClientRedirect

from apps.dashboard.addresses import DRAWN_ON, page_address
from apps.dashboard.models import Submission

FIELD = "submission"
KEPT_FOR = timedelta(minutes=10)
PATIENCE_SECONDS = 30
POLL_SECONDS = 0.05
UNFINISHED = "This form was already sent, and that has not finished. Check its result before you try again."


class ActOnceMiddleware:
    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        response = self.get_response(request)
        if submission := getattr(request, "submission", None):
            _record(request, submission, response)
        return response

    def process_view(self, request: HttpRequest, *view: Any) -> HttpResponse | None:
        is_page = request.resolver_match and request.resolver_match.namespace == "dashboard"
        if not (is_page and request.method == "POST" and request.POST.get(FIELD)):
            return None
        row = Submission.objects.filter(key=(key := _digest(request)))
        # A stranger stores nothing. Their repeat is still answered: a new password ends the old sign-in.
        if request.user.is_authenticated:
            Submission.objects.filter(created_at__lt=timezone.now() - KEPT_FOR).delete()
            Submission.objects.get_or_create(key=key)
        deadline = time.monotonic() + PATIENCE_SECONDS
        while submission := row.first():
            if submission.location:
                return _answer(request, submission.location, submission.messages)
            if not submission.running and row.filter(running=False, location="").update(running=True):
                request.submission = submission  # type: ignore[attr-defined]
                break
            if time.monotonic() > deadline:
                # Its process may have died after it acted, so it is not run again.
                return _answer(request, page_address(request), [(messages.WARNING, UNFINISHED)])
            time.sleep(POLL_SECONDS)
        return None


def hidden_fields(request: HttpRequest) -> SafeString:
    """What every POST form carries. `{% csrf_token %}` writes it."""
    return format_html(
        '<input type="hidden" name="csrfmiddlewaretoken" value="{}">'
        '<input type="hidden" name="{}" value="{}"><input type="hidden" name="{}" value="{}">',
        get_token(request),
        FIELD,
        secrets.token_urlsafe(24),
        DRAWN_ON,
        page_address(request),
    )


def repeatable_secret(request: HttpRequest) -> str | None:
    """Random, but the same for a repeat, so that a secret can be shown again without being stored.

    It takes the form's id, which only the browser has, the server's key and the row's short-lived salt.
    """
    if submission := getattr(request, "submission", None):
        return salted_hmac(submission.salt, request.POST[FIELD], algorithm="sha256").hexdigest()
    return None


def _digest(request: HttpRequest) -> str:
    values = sorted(pair for pair in request.POST.lists() if pair[0] != "csrfmiddlewaretoken")
    files = [(file.name, file.size) for _, given in request.FILES.lists() for file in given]
    sent = json.dumps([request.get_full_path(), values, files])
    return salted_hmac("submission", sent, algorithm="sha256").hexdigest()


def _record(request: HttpRequest, submission: Submission, response: HttpResponse) -> None:
    location = response.get("Location") or response.get("HX-Redirect") or ""
    told = [(one.level, str(one.message)) for one in messages.get_messages(request)] if location else []
    _tell(request, told)
    Submission.objects.filter(pk=submission.pk).update(running=False, location=location, messages=told)


def _answer(request: HttpRequest, location: str, told: list[tuple[int, str]]) -> HttpResponse:
    _tell(request, told)
    is_htmx = "HX-Request" in request.headers
    return HttpResponseClientRedirect(location) if is_htmx else HttpResponseRedirect(location)


def _tell(request: HttpRequest, told: list[tuple[int, str]]) -> None:
    """Makes these the only messages that wait to be shown, as the browser may already hold the same."""
    if told:
        list(messages.get_messages(request))  # reading uses them up
    for level, text in told:
        messages.add_message(request, level, text)
