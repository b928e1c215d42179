"""Forms that come to a list of changes, and the page that shows one."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from django import forms
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from apps.clusters.errors import Conflict
from apps.clusters.models import Cluster
from apps.dashboard.access import PageRequest
from apps.dashboard.editing import Edit, carry_out
from apps.dashboard.forms.stored import StoredValuesForm
from apps.engine.changes import Change
from apps.engine.validation import InputError


class ClusterNameField(forms.SlugField):
    default_error_messages = {"invalid": "Use only letters, digits, hyphens and underscores."}

    def __init__(self, **options: Any) -> None:
        super().__init__(max_length=64, **options)


class ChangeForm(StoredValuesForm):
    def __init__(self, request: HttpRequest, cluster: Cluster, initial: dict[str, Any] | None = None) -> None:
        super().__init__(posted(request), initial=initial)
        self.cluster = cluster

    def changes(self) -> Sequence[Change]:
        raise NotImplementedError

    def summary(self) -> str:
        """What to tell the reader once the changes are made."""
        raise NotImplementedError

    def destination(self) -> str | None:
        """The page of what the changes make, if the reader should go there."""
        return None


def posted(request: HttpRequest) -> Any:
    """What binds a form: even an empty POST, but no GET."""
    return request.POST if request.method == "POST" else None


def posted_by_admin(request: PageRequest) -> Any:
    """For a page that anyone reads, whose form only an admin sends."""
    if request.method == "POST" and not request.may.administer:
        raise PermissionDenied("This needs the admin role.")
    return posted(request)


@contextmanager
def refusals_shown_on(form: forms.BaseForm) -> Iterator[None]:
    """Ends the block early, with the cause beside its field and everything typed still there."""
    try:
        yield
    except InputError as error:
        named = error.within_change()
        if named.path in form.fields:
            form.add_error(named.path, error.cause[:1].upper() + error.cause[1:])
        else:
            form.add_error(None, str(named))
    except Conflict as error:
        form.add_error(None, str(error))


def submit(request: PageRequest, form: ChangeForm, *, next_url: str) -> HttpResponse | None:
    """The answer to a good POST. Otherwise None, and the form is to be shown."""
    if form.is_valid():
        with refusals_shown_on(form):
            edit = Edit(list(form.changes()), form.summary(), next_url, done_url=form.destination())
            return carry_out(request, form.cluster, edit)
    return None


def form_page(
    request: HttpRequest, form: forms.BaseForm, *, title: str, button: str, back: str, **context: Any
) -> HttpResponse:
    context |= {"form": form, "title": title, "button": button, "back": back}
    return render(request, context.get("template", "form_page.html"), context)
