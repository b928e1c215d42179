"""Apprise's real plug-ins, against servers on loopback."""

import pytest
from aiosmtpd.smtp import AuthResult
from apprise.plugins.slack import NotifySlack

from apps.clusters.credentials import CANNOT_READ, Unreadable
from apps.engine.validation import InputError
from apps.paging import sending
from apps.paging.addresses import service_name
from apps.paging.messages import Message
from apps.paging.sending import send
from benchmarks.rig.processes import free_port
from tests.support.paging import PAGERDUTY, SLACK, Mail, WebService

MESSAGE = Message("[east] Eviction", "It was evicted.", "key")
MARKUP = "<!channel> @here <b>x</b> [a](http://b.example)"


def test_mail_is_plain_text(mail):
    assert send(mail.address(), Message(MARKUP, MARKUP, "key")) == (True, "")
    [message] = mail.messages
    assert (message["Subject"], message["To"]) == (MARKUP, "ops@example.com")
    assert (message.get_content_type(), message.get_content().strip()) == ("text/plain", MARKUP)


def test_chat_gets_no_mention_or_link(slack):
    assert send(SLACK, Message(MARKUP, MARKUP, "key")).sent
    [message] = slack.messages
    assert message["mrkdwn"] is False
    for text in (message["attachments"][0]["title"], message["attachments"][0]["text"]):
        assert not any(markup in text for markup in ("<", "@here", "]("))
        assert text.replace("\u200b", "") == MARKUP.replace("<", "&lt;").replace(">", "&gt;")


def test_pagerduty_gets_no_more_than_its_limit(pagerduty):
    assert send(PAGERDUTY, MESSAGE._replace(body="x " * 2000)).sent
    summary = pagerduty.messages[0]["payload"]["summary"]
    assert summary.startswith("[east] Eviction")
    assert len(summary) <= 1024


def test_a_refusal_says_why_and_hides_the_address(slack, log):
    slack.reply = 404, b"no_service for /services/TSECRETAAA/BSECRETBBB/SecretCcc123"
    sent, failure = send(SLACK, MESSAGE)
    assert not sent
    assert "404" in failure
    assert "no_service" in failure
    assert "secret" not in (failure + log.getvalue()).lower()


def test_a_dead_server_is_named_as_the_cause(monkeypatch):
    port = free_port()
    monkeypatch.setattr(NotifySlack, "webhook_url", f"http://127.0.0.1:{port}/services")
    for address in (SLACK, f"mailto://ana:secret@127.0.0.1:{port}?from=a@example.com"):
        sent, failure = send(address, MESSAGE)
        assert (sent, "Connection refused" in failure, "secret" in failure.lower()) == (False, True, False)


def test_a_wrong_password_is_named_as_the_cause():
    def refuse(*arguments):
        return AuthResult(success=False, handled=False)

    with Mail(authenticator=refuse, auth_require_tls=False) as mail:
        assert "credentials invalid" in send(mail.address(login="ana:secret@"), MESSAGE).failure


@pytest.mark.parametrize("to", ["ops@example.com,gone@example.com", "ops@example.com&cc=gone@example.com"])
def test_one_refused_recipient_does_not_have_the_others_mailed_again(mail, to):
    sent, failure = send(mail.address(to), MESSAGE)
    assert (sent, len(mail.messages)) == (True, 1)
    assert "No such mailbox" in failure


def test_a_service_that_hangs_is_given_up_on(monkeypatch):
    monkeypatch.setattr(sending, "TIMEOUT_SECONDS", 0.2)
    with WebService() as service:
        service.answering.clear()
        assert send(service.address, MESSAGE) == (False, "The service did not answer within 0.2 seconds.")


def test_an_address_that_was_lost_is_reported():
    assert send(Unreadable("x"), MESSAGE) == (False, CANNOT_READ)
    assert "Enter it again" in send("", MESSAGE).failure


@pytest.mark.parametrize(
    "address",
    [
        *("syslog://", "dbus://", "macosx://", "windows://", "gnome://", "file:///secret", "secret", ""),
        *("https://secret.example/hook", "slack://secret", "mailto://", "json://[secret", "pagerduty://"),
        f"{SLACK}?template=/secret",
        f"{SLACK}?TEMPLATE=/secret",
        f"{SLACK}?%74emplate=/secret",
        "https://hooks.slack.com/services/TSECRET/BSECRET/Secret?template=/secret",
        "mailto://mail.example?from=a@example.com&pgppub=/secret",
        f"{SLACK}?optional=yes",
        f"{PAGERDUTY}?action=trigger",
        f"{SLACK}\n{SLACK}",
        SLACK + "x" * 2000,
    ],
    ids=lambda address: address[:70],
)
def test_only_a_network_service_that_reads_no_file_is_allowed(address):
    with pytest.raises(InputError) as refusal:
        service_name(address)
    assert "secret" not in str(refusal.value).lower()


@pytest.mark.parametrize(
    ("address", "name"),
    [
        ("https://hooks.slack.com/services/TAAA/BBBB/Cccc", "Slack"),
        ("mailtos://ana:pw@mail.example?from=a@example.com&to=b@example.com", "E-mail"),
        (f"{PAGERDUTY}?region=eu", "PagerDuty"),
        ("workflows://teams.example/abc123/signature", "Microsoft Teams"),
        ("discord://123456/token", "Discord"),
        ("gchat://space/key/token", "Google Chat"),
        ("mmosts://chat.example/3ccdd113474722377935511fc85d3dd4", "Mattermost"),
        ("rockets://ana:pw@chat.example/#ops", "Rocket.Chat"),
        ("tgram://123456789:abcdefg_hijklmnop/100", "Telegram"),
        (f"zulip://bot@company/{'a' * 32}", "Zulip"),
        ("ntfys://ntfy.example/ops", "ntfy"),
        ("gotifys://gotify.example/token", "Gotify"),
        ("pover://user@token", "Pushover"),
        (f"twilio://AC{'a' * 32}:{'b' * 32}@15555550100/15555550101", "Twilio"),
    ],
)
def test_each_listed_service_is_known_to_apprise(address, name):
    assert service_name(address) == name
