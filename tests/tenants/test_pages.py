"""The tree on the pages."""

import re

import pytest
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext

from apps.accounts.models import Account
from apps.clusters.selectors.snapshots import read_state
from apps.dashboard.attention import concerns
from apps.dashboard.charts.usage import tree_chart
from apps.dashboard.forms.limits import LimitField
from apps.engine.snapshot import Limit
from tests.support.builders import tenant, topology
from tests.support.pages import fields, post_and_confirm, url, words
from tests.support.trees import org


@pytest.fixture
def cluster(sandbox):
    return sandbox(org())


@pytest.fixture
def manager(db):
    client = Client()
    client.force_login(Account.objects.create(username="lead", manages="eng"))
    return client


def listed(response):
    return [row.record.name for row in response.context["table"].page.object_list]


def stored(cluster):
    return {one.name: one for one in read_state(cluster).policy.guarantees}


def test_the_list_is_the_tree_until_it_is_sorted_or_narrowed(sandbox, signed_in):
    others = [tenant("ENG"), tenant("x", parent="ENG"), tenant("eng-2"), tenant("z", parent="ana")]
    sandbox(
        org(
            tenants=[
                tenant("ana", 400, 2048, parent="eng"),
                tenant("bo", parent="eng"),
                tenant("eng", 800, 4096),
                *others,
            ]
        )
    )
    client = signed_in("viewer")
    assert listed(client.get(url("tenants"))) == ["ENG", "x", "eng", "ana", "z", "bo", "eng-2"]
    assert listed(client.get(url("tenants"), {"under": "eng"})) == ["eng", "ana", "z", "bo"]
    assert listed(client.get(url("tenants"), {"sort": "-cpu_utilization"}))[:2] == ["ana", "eng"]
    assert "z in ana" in words(client.get(url("tenants"), {"under": "eng", "search": "z"}))
    assert "A tenant under eng / ana, with" in words(client.get(url("tenant", "z")))


def test_the_chart_has_guarantee_use_and_borrowing_at_each_level(cluster):
    chart = tree_chart(cluster, None, "cpu")
    assert [column.split()[0] for column in chart.columns[1:]] == [
        "Guaranteed",
        "Borrowed",
        "Guarantee",
        "Limit",
    ]
    assert chart.rows == [
        ("eng", [8, 0, 8, 8]),
        ("eng / ana", [4, 4, 4, None]),
        ("eng / bo", [0, 0, 4, None]),
        ("cy", [0, 0, 4, None]),
    ]


def test_queries_do_not_grow_with_the_tree(sandbox, signed_in):
    def queries(name, teams):
        tenants = [tenant("eng", 800, 4096, limit={"cpu": 800}), tenant("ana", parent="eng")]
        tenants += [tenant(f"t{n}", parent=f"t{n // 4 - 1}" if n > 3 else "eng") for n in range(teams)]
        sandbox(org(name=name, tenants=tenants))
        client, counts = signed_in(), []
        for address in (
            url("tenants", cluster=name),
            url("tenant", "eng", cluster=name),
            url("guarantees", cluster=name),
        ):
            with CaptureQueriesContext(connection) as seen:
                assert client.get(address).status_code == 200
            counts.append(len(seen))
        return counts

    assert queries("small", 6) == queries("large", 120)


def test_the_editor_sets_and_clears_parents_and_limits(cluster, signed_in):
    admin = signed_in()
    form = fields(admin.get(url("guarantees")))
    assert [form[f"g{n}-tenant"] for n in range(4)] == ["cy", "eng", "ana", "bo"]
    edits = {
        "g0-parent": "all",
        "g0-limit": "6 cores, gpu=1",
        "g1-limit": "",
        "g3-parent": "",
        "g4-tenant": "all",
    }
    preview = words(admin.post(url("preview-guarantees"), form | edits))
    assert "parent all, limit 6 cores and 1 gpu" in preview
    assert "all's children add up to 4 cores and 4 GiB" in preview
    assert post_and_confirm(admin, url("guarantees"), form | edits).status_code == 302
    now = stored(cluster)
    assert (now["cy"].parent, now["cy"].limit) == ("all", Limit(600, None, {"gpu": 1}))
    assert not now["eng"].limit
    assert not now["bo"].parent
    assert "parent none → all; limit none → 6 cores and 1 gpu" in words(admin.get(url("guarantee-history")))
    assert "all's children add up to" in words(admin.get(url("tenants")))


def test_a_cycle_comes_back_on_the_form(cluster, signed_in):
    admin = signed_in()
    answer = admin.post(url("guarantees"), fields(admin.get(url("tenant", "eng"))) | {"g0-parent": "ana"})
    assert "form a cycle" in words(answer)
    assert fields(answer)["g0-parent"] == "ana"


def test_an_owner_with_no_guarantee_can_be_made_a_parent(sandbox, signed_in):
    cluster, admin = sandbox(org(tenants=[tenant("bo")])), signed_in()
    admin.post(url("guarantees"), fields(admin.get(url("tenant", "bo"))) | {"g0-parent": "ana"})
    assert stored(cluster)["bo"].parent == "ana"


def test_a_post_that_leaves_out_the_parent_and_limit_keeps_them(cluster, signed_in):
    rows = {
        "g0-tenant": "ana",
        "g0-version": 1,
        "g0-cpu": 300,
        "g1-tenant": "eng",
        "g1-version": 1,
        "g1-cpu": 700,
    }
    post_and_confirm(signed_in(), url("guarantees"), rows)
    now = stored(cluster)
    assert (now["ana"].cpu, now["ana"].parent, now["eng"].limit) == (300, "eng", Limit(800))


@pytest.mark.parametrize(
    ("typed", "limit"),
    [
        ("12 cores, 24 GiB", Limit(1200, 24576)),
        ("1,000 Cores,512 MB; gpu.count: 2", Limit(100000, 512, {"gpu.count": 2})),
        ("24 GiB and 50%", Limit(50, 24576)),
        ("cpu=800, memory = 1 GiB", Limit(800, 1024)),
        ("0 cores", Limit(0)),
        ("Uncapped", Limit()),
        (" ", None),
    ],
)
def test_a_limit_reads_as_typed_and_back(typed, limit):
    field = LimitField()
    assert field.clean(typed) == field.clean(field.as_typed(limit)) == limit


@pytest.mark.parametrize(
    "typed", ["12", "12 cores 24 GiB", "1 core, 2 cores", "gpu=many", "-1 cores", ",", "3 apples"]
)
def test_an_unclear_limit_is_refused(cluster, signed_in, typed):
    admin = signed_in()
    answer = admin.post(
        url("settings"), fields(admin.get(url("settings"))) | SELECTS | {"default_limit": typed}
    )
    assert list(answer.context["form"].errors) == ["default_limit"]


SELECTS = {"scheduler": "resource-aware", "priority_strategy": "default"}


def test_settings_set_the_default_limit(cluster, signed_in):
    admin = signed_in()
    post_and_confirm(
        admin, url("settings"), fields(admin.get(url("settings"))) | SELECTS | {"default_limit": "9 cores"}
    )
    assert read_state(cluster).policy.settings.default_limit == Limit(900)
    assert "Limit 9 cores, by default Limit of eng 8 cores" in words(admin.get(url("tenant", "ana")))


def test_a_manager_gets_only_the_amounts_of_its_children(cluster, manager):
    page = manager.get(url("guarantees"))
    form = fields(page)
    assert [value for name, value in form.items() if re.fullmatch(r"g\d+-tenant", name)] == ["ana", "bo"]
    assert not any(name.endswith(("-parent", "-limit")) for name in form)
    assert "would have 9 cores in all" in words(
        manager.post(url("preview-guarantees"), form | {"g0-cpu": "5 cores"})
    )
    assert "would have 9 cores in all" in words(manager.post(url("guarantees"), form | {"g0-cpu": "5 cores"}))
    assert "needs the admin role" in words(
        manager.post(url("guarantees"), form | {"g0-tenant": "cy", "g0-cpu": "1"})
    )
    post_and_confirm(
        manager, url("guarantees"), form | {"g0-cpu": "5 cores", "g1-cpu": "3 cores", "g0-parent": "cy"}
    )
    now = stored(cluster)
    assert (now["ana"].cpu, now["bo"].cpu, now["ana"].parent, now["cy"].cpu) == (500, 300, "eng", 400)
    assert "g0-cpu" in fields(manager.get(url("tenant", "ana")))
    assert "g0-cpu" not in fields(manager.get(url("tenant", "eng")))
    assert words(manager.get(url("guarantee-history"))).count("Roll back to this") == 2


@pytest.mark.parametrize(("parents_cpu", "labels"), [(400, ["Owed", "Pending"]), (0, ["Pending"])])
def test_the_overview_counts_a_subtree_once(sandbox, parents_cpu, labels):
    tenants = [
        tenant("ana", 400, 2048),
        tenant("bo", 400, 2048, parent="eng"),
        tenant("eng", parents_cpu, 4096),
    ]
    waiting = [topology("first"), topology("second"), topology("owed", "bo")]
    cluster = sandbox(org(nodes=2, tenants=tenants, topologies=waiting, settings={"hold": True}))
    assert [concern.label for concern in concerns(cluster)] == labels


@pytest.mark.parametrize("name", ["reports", "chargeback", "delivery"])
def test_a_report_leads_from_the_top_level_down(cluster, signed_in, name):
    client = signed_in("viewer")
    assert "under=eng" in client.get(url(name), {"group_by": "subtree"}).content.decode()
    assert "eng itself" in words(client.get(url(name), {"group_by": "subtree", "under": "eng"}))
    assert client.get(url(name), {"group_by": "subtree", "tenant": "eng"}).context["charts"][0].rows
