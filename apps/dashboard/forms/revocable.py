"""Set-up of Mesos polls for a cluster, and the overrides of one agent."""

import re
from typing import Any

from django import forms
from django.utils.text import capfirst
from msgspec.structs import asdict, replace

from apps.clusters.addresses import without_credentials
from apps.dashboard.forms.amounts import ShareField
from apps.dashboard.forms.observed import AddressInput
from apps.dashboard.forms.stored import StoredValuesForm
from apps.dashboard.tables.revocable import ESTIMATORS
from apps.engine.validation import InputError
from apps.mesos.config import DAY, Config, EstimatorConfig, Override, Qos
from apps.mesos.modules import LONGEST_TEXT, with_modules


def _text_area(rows: int, placeholder: str) -> forms.Textarea:
    return forms.Textarea({"rows": rows, "placeholder": placeholder, "spellcheck": "false"})


def _seconds(label: str, least: int, most: int, help_text: str = "") -> forms.IntegerField:
    return forms.IntegerField(label=f"{label} (s)", min_value=least, max_value=most, help_text=help_text)


class UnechoedInput(forms.PasswordInput):
    """Readable as it is typed, and never sent back in a page."""

    input_type = "text"


class ListField(forms.CharField):
    """Items on lines, or between commas, semicolons or spaces."""

    def prepare_value(self, value: Any) -> Any:
        """A form that is sent back with an error must not show a password that was typed into an address."""
        text = "\n".join(value) if isinstance(value, tuple) else value or ""
        return re.sub(r"\S+", lambda word: without_credentials(word[0]), text)

    def clean(self, value: Any) -> tuple[str, ...]:
        return tuple(super().clean(value).replace(",", " ").replace(";", " ").split())


class EstimatorForm(StoredValuesForm):
    """The fields that a cluster and an agent share."""

    kind = forms.ChoiceField(label="Estimator", choices=list(ESTIMATORS.items()))
    resources = forms.CharField(
        label="Fixed: resources",
        required=False,
        widget=_text_area(1, "cpus:4;mem:8192"),
        help_text="The pool of each agent, in Mesos’s text or JSON form. Memory is in MiB.",
    )
    cpu_threshold = ShareField(label="CPU threshold (%)")
    memory_threshold = ShareField(label="Memory threshold (%)")
    warmup = _seconds("Warm-up", 0, DAY)
    load_5min = forms.FloatField(label="5-minute load", required=False, min_value=0)
    load_15min = forms.FloatField(label="15-minute load", required=False, min_value=0)
    recovery = _seconds("Recovery", 0, DAY)
    modules = forms.CharField(
        label="Or paste an agent’s --modules JSON",
        required=False,
        max_length=LONGEST_TEXT,
        widget=_text_area(3, '{"libraries": […]}'),
        help_text="Its fixed estimator and load controller replace the values above.",
    )

    @staticmethod
    def initial_for(estimator: EstimatorConfig, qos: Qos) -> dict[str, Any]:
        return asdict(estimator) | asdict(qos)

    def estimating(self, base: Config) -> Config:
        """`base` with this form's estimator and load thresholds. Raises InputError."""
        typed = self.cleaned_data
        estimator = base.estimator
        if typed["kind"]:
            thresholds = typed["cpu_threshold"], typed["memory_threshold"]
            # An empty pool is valid in Mesos, but in a form it is a slip, unless it was so already.
            resources = typed["resources"] or ("" if self.initial["resources"] == "" else None)
            estimator = EstimatorConfig(typed["kind"], resources, *thresholds, typed["warmup"])
        config = replace(
            base, estimator=estimator, qos=Qos(typed["load_5min"], typed["load_15min"], typed["recovery"])
        )
        return with_modules(config, typed["modules"]) if typed["modules"] else config

    def refuse(self, error: InputError) -> None:
        field = error.path.rpartition(".")[2]
        self.add_error(field if field in self.fields else None, capfirst(error.cause))


class SetupForm(EstimatorForm):
    master = forms.CharField(
        label="Master’s URL",
        required=False,
        widget=AddressInput({"placeholder": "http://mesos.example:5050"}),
        help_text="Its agents are found at every poll.",
    )
    agents = ListField(
        label="Or agents’ URLs",
        required=False,
        widget=_text_area(3, "http://node1.example:5051"),
        help_text="One on each line. With no master and no agents, polls stop and all loans end.",
    )
    allowed_networks = ListField(
        required=False,
        widget=_text_area(2, "10.20.0.0/16"),
        help_text="Nothing outside these is contacted, whatever a master or a redirect says.",
    )
    username = forms.CharField(required=False, max_length=255, widget=UnechoedInput({"autocomplete": "off"}))
    password = forms.CharField(
        required=False,
        max_length=1024,
        strip=False,
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
    )
    forget = forms.BooleanField(label="Remove the stored credentials", required=False)
    framework = forms.CharField(
        label="Our framework",
        required=False,
        max_length=255,
        help_text="Name or id of the framework that runs our workers. What it holds is added back.",
    )
    interval = _seconds("Interval", 1, 3600)
    timeout = _seconds("Time limit", 1, 60)
    grace = _seconds("Grace period", 0, DAY)

    def __init__(self, data: Any, current: Config) -> None:
        super().__init__(data, initial=asdict(current) | self.initial_for(current.estimator, current.qos))
        self.current = current

    def config(self) -> Config:
        names = ("master", "agents", "allowed_networks", "framework", "interval", "timeout", "grace")
        return self.estimating(replace(self.current, **{name: self.cleaned_data[name] for name in names}))

    def credentials(self) -> dict[str, str | None]:
        unchanged = "" if self.cleaned_data["forget"] else None
        return {name: self.cleaned_data[name] or unchanged for name in ("username", "password")}


class OverrideForm(EstimatorForm):
    kind = forms.ChoiceField(
        label="Estimator", required=False, choices=[("", "The cluster’s"), *ESTIMATORS.items()]
    )
    host = forms.CharField(
        label="Host in Storm",
        required=False,
        max_length=255,
        help_text="Only if Storm knows this machine by another name.",
    )

    def __init__(self, data: Any, current: Config, hostname: str) -> None:
        own = current.overrides_by_agent().get(hostname.lower()) or Override(hostname)
        initial = self.initial_for(own.estimator or current.estimator, own.qos or current.qos)
        super().__init__(data, initial=initial | {"host": own.host} | ({} if own.estimator else {"kind": ""}))
        self.current, self.hostname = current, hostname

    def clean(self) -> None:
        typed, shown = self.cleaned_data, self.initial
        if self.errors or typed["kind"]:
            return
        numbers = ("cpu_threshold", "memory_threshold", "warmup")
        # An emptied pool asks for nothing, and a browser changes line ends.
        pool_changed = typed["resources"].split() not in ([], (shown["resources"] or "").split())
        if pool_changed or any(name in self.changed_data and typed[name] != shown[name] for name in numbers):
            self.add_error("kind", "Choose an estimator for this agent, or its new values would not apply.")

    def config(self) -> Config:
        """Only what differs from the cluster's settings is overridden, so the rest follows them."""
        own, cluster = self.estimating(self.current), self.current
        override = Override(
            self.hostname,
            self.cleaned_data["host"],
            own.estimator if self.cleaned_data["kind"] or own.estimator != cluster.estimator else None,
            own.qos if own.qos != cluster.qos else None,
        )
        others = tuple(each for each in cluster.overrides if each.agent.lower() != self.hostname.lower())
        return replace(
            cluster, overrides=others if override == Override(self.hostname) else (*others, override)
        )
