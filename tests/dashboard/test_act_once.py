"""A form that is sent twice acts once, and both sendings are told so."""

import re
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import pytest
from django.conf import settings
from django.db import connection, transaction
from django.test import Client
from django.urls import reverse

from apps.accounts.models import Account, Token
from apps.accounts.tokens import authenticate_token, create_token
from apps.clusters.models import AuditEntry
from apps.clusters.services.edits import edit
from apps.dashboard import submissions
from apps.dashboard.models import Submission
from apps.engine.changes import CloseHost, SetGuarantee
from tests.support.forms import form_with, post_forms
from tests.support.pages import routes, url, words
from tests.support.storm_ui import FakeUi, observe

NAMED = {
    "tenant": "bo",
    "topology": "owed",
    "edit-topology": "owed",
    "remedies": "owed",
    "host": "n1.example",
}


def secret_on(response):
    return re.search(r'id="secret">(.*?)<', response.text)[1]


def every_form(client):
    for name, arguments in routes().items():
        values = {one: "east" if one == "cluster" else NAMED.get(name, 1) for one in arguments}
        address = reverse(f"dashboard:{name}", kwargs=values)
        client.get(address)  # starts any analysis
        if (page := client.get(address)).status_code == 200 and "html" in page["Content-Type"]:
            yield from ((address, form) for form in post_forms(page))


@pytest.fixture(params=["sandbox", "observed", "managed"])
def any_cluster(request, db):
    if request.param == "observed":
        with FakeUi() as ui:
            observe(ui)
    elif request.param == "managed":
        request.getfixturevalue("nimbus").round()
    else:
        changes = [SetGuarantee("bo", 1), CloseHost("a", "blacklist"), CloseHost("b", "blacklist")]
        edit(cluster=request.getfixturevalue("cluster"), changes=changes, actor="eve")
    create_token(name="old", actor="eve")


def test_every_form_of_every_page_acts_once_and_survives_an_ended_sign_in(any_cluster, signed_in):
    admin, walked = signed_in(), {}
    for address, form in every_form(admin):
        assert form.values.get("submission"), (address, form.action)
        assert form.values.get("drawn_on") == address, (address, form.action)
        walked[form.action, *form.values] = address, form
    assert len(walked) >= 20
    for address, form in walked.values():
        if form.action.startswith(("/sign-in/", "/sign-out/")):
            continue
        assert parse_qs(urlsplit(Client().post(form.action, form.values).url).query) == {"next": [address]}
        with transaction.atomic():
            first = admin.post(form.action, form.values)
            entries = AuditEntry.objects.count()
            second = admin.post(form.action, form.values)
            assert (second.status_code, second.get("Location")) == (first.status_code, first.get("Location"))
            assert AuditEntry.objects.count() == entries, form.action
            transaction.set_rollback(True)


def test_no_source_has_a_post_form_without_the_hidden_fields():
    """Also those that the walk cannot reach."""
    root = Path(settings.BASE_DIR)
    for path in [*root.glob("templates/**/*.html"), *root.glob("apps/dashboard/**/*.py")]:
        source = path.read_text()
        for form in re.findall(r'<form[^>]*?method="post".*?</form>', source, re.DOTALL):
            assert "{% csrf_token %}" in form or "submissions.hidden_fields(" in source, path


def test_confirming_twice_evicts_once_and_says_that_it_was_saved(cluster, signed_in):
    admin = signed_in()
    typed = form_with(admin.get(url("tenant", "bo")), "g0-cpu") | {"g0-cpu": "4 cores"}
    confirmation = form_with(admin.post(url("guarantees"), typed), "edit")
    admin.post(url("confirm"), confirmation)
    page = words(admin.post(url("confirm"), confirmation, follow=True))
    assert page.count("Saved bo's guarantee.") == 1
    assert "Nothing was changed" not in page
    assert cluster.guarantees.get(tenant="bo").version == 2


def test_a_token_is_made_once_shown_to_both_and_never_stored(signed_in):
    admin = signed_in()
    typed = form_with(admin.get("/tokens/"), "name") | {"name": "ci"}
    [secret] = {secret_on(admin.post("/tokens/", typed)) for _ in range(2)}
    assert authenticate_token(secret) == Token.objects.get()
    with connection.cursor() as cursor:
        for table in connection.introspection.table_names():
            cursor.execute(f'SELECT * FROM "{table}"')
            stored = str(cursor.fetchall())
            assert secret[3:] not in stored
            assert typed["submission"] not in stored


def test_an_old_form_cannot_show_its_secret_again(signed_in, time_machine):
    admin = signed_in()
    typed = form_with(admin.get("/tokens/"), "name") | {"name": "ci"}
    first = secret_on(admin.post("/tokens/", typed))
    time_machine.move_to(Submission.objects.get().created_at + 2 * submissions.KEPT_FOR)
    assert secret_on(admin.post("/tokens/", typed)) != first


def test_a_script_that_sends_no_id_acts_each_time(signed_in):
    admin = signed_in()
    assert len({secret_on(admin.post("/tokens/", {"name": "ci", "role": "viewer"})) for _ in range(2)}) == 2


def test_the_same_form_with_other_values_is_a_new_request(signed_in):
    admin = signed_in()
    typed = form_with(admin.get("/tokens/"), "name")
    assert len({secret_on(admin.post("/tokens/", typed | {"name": name})) for name in "ab"}) == 2


def test_a_repeat_does_not_run_while_the_first_is_unfinished(cluster, signed_in, monkeypatch):
    monkeypatch.setattr(submissions, "PATIENCE_SECONDS", 0)
    admin = signed_in()
    typed = form_with(admin.get(url("add-supervisors")), "stem")
    admin.post(url("add-supervisors"), typed)
    Submission.objects.update(running=True, location="")  # as if its process had died
    assert "has not finished" in words(admin.post(url("add-supervisors"), typed, follow=True))
    assert cluster.supervisors.count() == 3


def test_a_new_password_is_reported_to_a_repeat_that_has_the_old_sign_in(db):
    account, tab, slow = Account(username="cy"), Client(), Client()
    account.set_password("the old one")
    account.save()
    tab.force_login(account, "django.contrib.auth.backends.ModelBackend")
    slow.cookies["sessionid"] = tab.cookies["sessionid"].value
    typed = form_with(tab.get("/password/"), "old_password")
    typed |= {"old_password": "the old one", "new_password1": "a newer one", "new_password2": "a newer one"}
    tab.post("/password/", typed)
    assert "Your password is changed." in words(slow.post("/password/", typed, follow=True))


def test_signing_in_never_leads_to_another_site(db):
    assert Client().post("/tokens/", {"drawn_on": "//other.example/"}).url == "/sign-in/?next=/"
