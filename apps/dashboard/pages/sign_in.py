from django.contrib import messages
from django.contrib.auth import update_session_auth_hash
from django.contrib.auth.forms import PasswordChangeForm
from django.contrib.auth.views import LoginView, LogoutView
from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import path

from apps.accounts.services import save_account
from apps.dashboard.access import PageRequest, page
from apps.dashboard.forms.accounts import PASSWORD_HELP
from apps.dashboard.forms.base import form_page, posted


@page(open_to_limited=True)
def password(request: PageRequest) -> HttpResponse:
    form = PasswordChangeForm(request.user, posted(request))
    form.fields["new_password1"].help_text = PASSWORD_HELP
    if form.is_valid():
        save_account(
            account=request.user, actor=request.user.actor, password=form.cleaned_data["new_password1"]
        )
        update_session_auth_hash(request, request.user)
        messages.success(request, "Your password is changed.")
        return redirect("dashboard:home")
    return form_page(request, form, title="Change password", button="Change password", back="/")


urlpatterns = [
    path("sign-in/", LoginView.as_view(template_name="accounts/sign_in.html"), name="sign-in"),
    path("sign-out/", LogoutView.as_view(next_page="dashboard:sign-in"), name="sign-out"),
    path("password/", password, name="password"),
]
