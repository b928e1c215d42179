from typing import Any

from django import forms
from django.contrib.auth.password_validation import validate_password

from apps.accounts.models import Account, Role
from apps.clusters.models import Cluster
from apps.dashboard.forms.stored import StoredValuesForm

ROLE_HELP = (
    "Viewers read. Operators also act on topologies and hosts. "
    "Admins also change guarantees, clusters and accounts."
)
PASSWORD_HELP = "At least 8 characters, not all digits, and not a common password."
TENANT_HELP = "Optional. Lets a viewer submit, edit and kill this tenant’s topologies."
MANAGES_HELP = "Optional. Lets it divide this tenant’s guarantee among that tenant’s children."


class LimitForm(forms.Form):
    """The clusters on which a role holds."""

    limited = forms.TypedChoiceField(
        label="Role holds on",
        choices=[(False, "All clusters"), (True, "Only the clusters ticked below")],
        coerce=lambda chosen: chosen == "True",
        initial=False,
        help_text="A limited role sees no other cluster, and cannot make clusters, accounts or tokens.",
    )
    limited_to = forms.ModelMultipleChoiceField(
        Cluster.objects.only("name"),
        to_field_name="name",
        required=False,
        label="Clusters",
        widget=forms.CheckboxSelectMultiple,
    )

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        # A script that knows nothing of limits must not lift one.
        if self.is_bound and not self.data.keys() & {"limited", "limited_to"}:
            self.fields["limited"].disabled = self.fields["limited_to"].disabled = True

    def clean_limited_to(self) -> list[Cluster]:
        ticked = list(self.cleaned_data["limited_to"])
        if ticked and self.cleaned_data.get("limited") is False:
            raise forms.ValidationError("Choose “Only the clusters ticked below”, or untick these.")
        return ticked


class AccountForm(LimitForm, StoredValuesForm, forms.ModelForm[Account]):
    new_password = forms.CharField(
        label="Password",
        help_text=PASSWORD_HELP,
        strip=False,
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
    )

    class Meta:
        model = Account
        fields = ["username", "role", "limited", "limited_to", "tenant", "manages", "is_active"]
        labels = {"is_active": "May sign in"}
        help_texts = {"role": ROLE_HELP, "tenant": TENANT_HELP, "manages": MANAGES_HELP}

    def __init__(self, data: Any, instance: Account | None) -> None:
        super().__init__(data, instance=instance)
        if instance:
            self.fields["username"].disabled = True  # the audit knows an account by its name
            self.fields["new_password"].required = False
            self.fields["new_password"].help_text = "Leave it empty to keep the present one."

    def clean_new_password(self) -> str:
        password: str = self.cleaned_data["new_password"]
        if password:
            validate_password(password)
        return password


class ProvidedAccountForm(StoredValuesForm, forms.ModelForm[Account]):
    """For an account of the OpenID Connect provider, whose rights come from its groups."""

    class Meta:
        model = Account
        fields = ["is_active"]
        labels = AccountForm.Meta.labels
        help_texts = {
            "is_active": "Unticking it signs the account out, and suspends the tokens that it made."
        }


class TokenForm(LimitForm):
    field_order = ["name", "role"]

    name = forms.CharField(max_length=150, help_text="Who or what will use it. The audit shows this name.")
    role = forms.ChoiceField(choices=Role.choices, help_text=ROLE_HELP)
    tenant = forms.CharField(max_length=255, required=False, help_text=TENANT_HELP)
    manages = forms.CharField(max_length=255, required=False, help_text=MANAGES_HELP)
    cluster = forms.ModelChoiceField(
        Cluster.objects.order_by("name"),
        to_field_name="name",
        required=False,
        label="Only to post measurements of",
        empty_label="No cluster: use the role",
        help_text="For the relay on a cluster’s supervisors. It can do nothing else, not even read.",
    )

    def grant(self) -> dict[str, Any]:
        """As `create_token` takes it."""
        grant = dict(self.cleaned_data)
        if not grant.pop("limited"):
            grant["limited_to"] = None
        return grant | {"reports_only": grant["cluster"] is not None}
