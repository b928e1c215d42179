"""The releases that today's code must honour. To add one, add an entry, and a program that fills it."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Release:
    commit: str
    filler: str  # in `programs`; it runs only on this release, so it may use any of its code
    named: dict[str, str]  # module -> the functions, classes and attributes that the release's docs name
    templates: str  # that its docs name
    # "table" or "table.column" -> where a migration has moved the same values
    moved: dict[str, str] = field(default_factory=dict)
    # A pattern for the place of a difference -> why it loses nothing, or corrects a wrong result
    excused: dict[str, str] = field(default_factory=dict)

    def __str__(self):
        return self.commit[:7]


FIRST = Release(
    commit="70bd759170f63763fcc8fb59d184600235f54529",
    filler="fill_first",
    named={
        "apps.accounts.models": "Role Role.ADMIN",
        "apps.accounts.permissions": "edit_as",
        "apps.clusters.errors": "Conflict",
        "apps.clusters.models": "Advice Outcome Cluster Cluster.state_id Cluster.layout_id Cluster.stamp",
        "apps.clusters.selectors.snapshots": "read_snapshot",
        "apps.clusters.services.edits": "edit",
        "apps.clusters.services.facts": "replace_facts mark_stale",
        "apps.clusters.services.loans": "set_loans",
        "apps.clusters.services.wakeups": "enqueue",
        "apps.clusters.store.locking": "locked",
        "apps.clusters.store.writing": "writing",
        "apps.dashboard.access": "cluster_page page PageRequest",
        "apps.dashboard.charts.figures": "bar_chart time_chart Series Chart label",
        "apps.dashboard.editing": "apply_changes",
        "apps.dashboard.forms.base": "ChangeForm submit",
        "apps.dashboard.forms.filters": "filter_bar",
        "apps.dashboard.markup": "age link meter",
        "apps.dashboard.tables.base": "Table Table.body",
        "apps.dashboard.text": "cores gib number percent duration age",
        "apps.engine.validation": "InputError",
        "scheduler_site.cli": "main",
    },
    templates="base.html settings/base.html parts/banners.html parts/form.html parts/filters.html",
    excused={
        r"settings\.(DATABASE|REDIS)_URL\.given\.django\.": "Our backends extend Django's.",
        r"settings\.(DATABASE_URL|FAIRWEATHER_LEASE_SECONDS)\.\w+\.-c idle_in_transaction": (
            "Each transaction sets the same limit."
        ),
        r"rows\.reports_watch\.1\.due_at:": "It was a lease, and no process holds one across an upgrade.",
        r"replies\S+/observed/topologies/ad%20hoc\S+/(explanation|remedies)/": (
            "Its tenant is mapped. The release used that tenant's guarantee, and Nimbus uses the owner's."
        ),
        r"replies\S+/managed/topologies/first/remedies/": "The release ignored a slot being freed.",
        r"replies\S+/managed/publication/": "The release refused to publish while managed.",
        r"replies\S+/remedies/\.body\.(done|total):": "They count the kinds of remedy.",
        r"exchange\.plan\.(topologies\.owed|workers)|afterwards\.managed\.workers": (
            "A freed worker is replaced in the same round, if it gets another slot."
        ),
    },
)

RELEASES = [FIRST]
