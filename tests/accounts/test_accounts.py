import pytest
from django.core.management import CommandError, call_command

from apps.accounts.models import Account, Token
from apps.accounts.tokens import authenticate_token
from apps.clusters.models import AuditEntry

pytestmark = pytest.mark.django_db


def test_a_token_is_printed_alone_and_stored_only_as_a_digest(capsys):
    call_command("token", "billing", "--role", "operator")
    [secret] = capsys.readouterr().out.split()
    assert authenticate_token(secret).role == "operator"
    assert secret not in str([*Token.objects.values(), *AuditEntry.objects.values()])


def test_the_account_command_makes_and_resets_a_password(capsys):
    call_command("account", "ana", "--role", "admin")
    call_command("account", "ana")
    printed = capsys.readouterr()
    assert printed.err == "Made the admin ana.\nReset the password of the admin ana.\n"
    old, new = printed.out.split()
    account = Account.objects.get()
    assert (account.role, account.check_password(old), account.check_password(new)) == ("admin", False, True)
    assert new not in str(list(AuditEntry.objects.values()))


def test_the_last_admin_stays_one():
    call_command("account", "ana", "--role", "admin")
    with pytest.raises(CommandError, match="only admin"):
        call_command("account", "ana", "--role", "viewer")


def test_a_new_password_does_not_bring_back_a_role_that_was_taken_meanwhile(signed_in, monkeypatch):
    def demoted_while_it_is_checked(account, password):
        return Account.objects.update(role="viewer")

    monkeypatch.setattr(Account, "check_password", demoted_while_it_is_checked)
    browser, new = signed_in("operator"), "plum-orchard-lantern"
    browser.post("/password/", {"old_password": "old", "new_password1": new, "new_password2": new})
    account = browser.get("/clusters/").wsgi_request.user
    assert (account.role, AuditEntry.objects.get().note) == ("viewer", "New password")
