from typing import Any

from django.contrib import messages
from django.contrib.auth.middleware import LoginRequiredMiddleware
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django_htmx.http import HttpResponseClientRedirect

from apps.accounts.sso import proxy_refusal
from apps.dashboard import refresh
from apps.dashboard.addresses import page_address


class SignInRequiredMiddleware(LoginRequiredMiddleware):
    """Signing in leads back to the page that the reader was on, never to a form's or a part's address."""

    def handle_no_permission(self, request: HttpRequest, view_func: Any) -> HttpResponse:  # type: ignore[override]
        if refusal := proxy_refusal(request):
            context = {"refusal": refusal, "next": page_address(request)}
            return render(request, "accounts/refused.html", context, status=403)
        is_htmx = "HX-Request" in request.headers and not refresh.shown_stamp(request)
        if request.method != "POST" and not is_htmx:
            return super().handle_no_permission(request, view_func)
        response = redirect_to_login(page_address(request))
        if request.method == "POST":
            messages.warning(
                request, "Your sign-in had ended, so nothing was changed. Sign in and try again."
            )
        # htmx would follow a redirect, and put the sign-in page inside this one.
        return HttpResponseClientRedirect(response.url) if is_htmx else response
