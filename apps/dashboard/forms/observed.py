import re
from collections.abc import Sequence
from typing import Any

from django import forms

from apps.clusters.addresses import without_credentials
from apps.clusters.credentials import CANNOT_READ, unreadable
from apps.clusters.merging import Rules
from apps.dashboard.forms.base import ClusterNameField
from apps.dashboard.forms.stored import StoredValuesForm
from apps.storm.models import Connection
from apps.storm.models.observation import DEFAULT_INTERVAL
from apps.storm.observe import connections
from apps.storm.observe.client import CREDENTIALS
from apps.storm.observe.credential_files import FILES
from apps.storm.observe.mappings import Rule

KEPT = "Stored; leave empty to keep it"
LOST = "Cannot be read; enter it again"
GROUPS = {
    "Password or header": ("username", "password", "header_name", "header_value"),
    "Kerberos": ("kerberos_keytab", "kerberos_cache", "kerberos_principal"),
    "Certificates": ("ca_certificate", "client_certificate", "client_key", "client_key_password"),
}
# A row pasted from a spreadsheet has a tab.
SEPARATOR = re.compile(r"(?<!\s)\s*[=\t]\s*")


class AddressInput(forms.TextInput):
    """A form that is sent back with an error must not show a password that was typed into the address."""

    def format_value(self, value: Any) -> str | None:
        return super().format_value(without_credentials(value) if value else value)


def _secret(label: str, help_text: str = "", *, strip: bool = True) -> forms.CharField:
    return forms.CharField(
        label=label,
        help_text=help_text,
        required=False,
        strip=strip,
        max_length=connections.MAX_CREDENTIAL,
        widget=forms.PasswordInput(attrs={"autocomplete": "new-password"}),
    )


def _text(label: str, help_text: str) -> forms.CharField:
    return forms.CharField(
        label=label,
        help_text=help_text,
        required=False,
        max_length=connections.MAX_CREDENTIAL,
        widget=forms.TextInput(attrs={"autocomplete": "off"}),
    )


class AccessForm(forms.Form):
    ui_url = forms.CharField(
        label="Address of Storm's UI",
        max_length=connections.MAX_CREDENTIAL,
        widget=AddressInput(attrs={"placeholder": "http://nimbus:8080"}),
    )
    interval = forms.IntegerField(
        label="Seconds between polls",
        initial=DEFAULT_INTERVAL,
        min_value=connections.MIN_INTERVAL,
        max_value=connections.MAX_INTERVAL,
    )
    username = _text("Username", "For Basic auth.")
    password = _secret("Password", strip=False)
    header_name = _text("Header name", "Sent with each request, such as Authorization.")
    header_value = _secret("Header value")
    ca_certificate = forms.CharField(
        label="CA certificate",
        help_text="PEM text, if a private authority signed the UI's certificate.",
        required=False,
        max_length=connections.MAX_CERTIFICATE,
        widget=forms.Textarea(attrs={"rows": 3}),
    )
    kerberos_keytab = _text("Keytab", "The path of a file on Fairweather's server.")
    kerberos_cache = _text("Or a ticket cache", "The path of a file that something else keeps renewed.")
    kerberos_principal = _text("Principal", "By default the keytab's first, or the cache's own.")
    client_certificate = _text("Client certificate", "The path of a PEM file on Fairweather's server.")
    client_key = _text("Client key", "Its path, unless the certificate's file holds the key.")
    client_key_password = _secret("Client key's password", "Only if the key is encrypted.", strip=False)

    stored: Sequence[str] = ()  # the names of the credentials that are saved already
    problem = ""  # why those cannot be used

    @property
    def basics(self) -> list[forms.BoundField]:
        return [field for field in self if field.field.required]

    @property
    def credentials(self) -> dict[str, list[forms.BoundField]]:
        return {title: [self[name] for name in names] for title, names in GROUPS.items()}

    def given(self) -> dict[str, Any]:
        return {name: value for name, value in self.cleaned_data.items() if value}


class ConnectForm(AccessForm):
    name = ClusterNameField(help_text="What Fairweather calls this cluster.")
    field_order = ["name"]


class ConnectionForm(StoredValuesForm, AccessForm):
    """Stored credentials are never sent to the browser, so an empty field keeps them."""

    forget = forms.BooleanField(label="Remove the stored credentials and certificate", required=False)

    def __init__(self, data: Any, connection: Connection | None) -> None:
        initial = {"ui_url": connection.ui_url, "interval": connection.interval} if connection else {}
        super().__init__(data, initial=initial)
        self.stored = [name for name in CREDENTIALS if getattr(connection, name, "")]
        for name in self.stored:
            self.fields[name].widget.attrs["placeholder"] = _placeholder(name, getattr(connection, name))
        self.problem = CANNOT_READ if connection and connection.access.is_unreadable else ""
        if not self.stored:
            del self.fields["forget"]

    def given(self) -> dict[str, Any]:
        values = super().given()
        return (dict.fromkeys(CREDENTIALS, "") if values.pop("forget", False) else {}) | values


def _placeholder(name: str, stored: str) -> str:
    """A path or a principal is no secret from the admin who has to correct it."""
    if unreadable(stored):
        return LOST
    return f"Stored: {stored}" if name in (*FILES, "kerberos_principal") else KEPT


class RulesField(forms.CharField):
    def __init__(self, label: str, example: str) -> None:
        widget = forms.Textarea(attrs={"rows": 6, "placeholder": example, "spellcheck": "false"})
        super().__init__(label=label, required=False, max_length=300_000, strip=False, widget=widget)

    def prepare_value(self, value: str | list[Rule] | None) -> str | None:
        return "\n".join(f"{r.pattern} = {r.target}" for r in value) if isinstance(value, list) else value

    def clean(self, value: Any) -> Rules:
        rules = []
        for number, line in enumerate(super().clean(value).splitlines(), start=1):
            if line.strip():
                parts = SEPARATOR.split(" ".join(filter(None, line.split(" "))).strip(), maxsplit=1)
                if len(parts) != 2 or not all(parts):
                    example = self.widget.attrs["placeholder"]
                    raise forms.ValidationError(
                        f"Line {number}: write a pattern, = and a name, as in {example}"
                    )
                rules.append((parts[0], parts[1]))
        return rules


class MappingsForm(StoredValuesForm):
    racks = RulesField("Host pattern = rack", "node-a*.example = rack-a")
    tenants = RulesField("Topology name pattern = tenant", "ads-* = ads")

    def given(self) -> dict[str, Rules]:
        return {name: self.cleaned_data[name] for name in self.changed_data}
