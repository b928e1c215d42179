import json

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from apps.mesos.config import EstimatorConfig, Override, Qos
from apps.mesos.models import Source
from tests.support.mesos import recorded, revocable, task
from tests.support.tables import check_sorting

PAGE = "/clusters/east/revocable/"


def submit(client, url, **changes):
    """Posts the form as a browser would, with these fields changed."""
    form = client.get(url).context["form"]
    shown = {field.name: field.value() for field in form if field.value() is not None}
    return client.post(url, shown | changes)


def saved():
    return Source.objects.get().config


def test_an_empty_page_says_what_to_do(full, signed_in):
    assert "Under Set-up, give a master" in signed_in().get(PAGE).text
    assert "An admin can give" in signed_in("viewer").get(PAGE).text


@pytest.mark.parametrize("role", ["viewer", "operator", "admin"])
def test_everyone_reads_and_only_an_admin_sets_up(full, agent, watch, signed_in, client, role):
    watch(agent)
    reader = signed_in(role)
    for url in (PAGE, f"{PAGE}agents/{full.agents.get().pk}/"):
        assert (client.get(url).status_code, reader.get(url).status_code) == (302, 200)
    for url in (f"{PAGE}setup/", f"{PAGE}setup/n1.example/"):
        assert {reader.get(url).status_code, reader.post(url).status_code} == {
            200 if role == "admin" else 403
        }


def test_the_page_charts_the_figures_and_says_why_work_was_revoked(full, agent, watch, poll, signed_in):
    watch(agent, qos=Qos(load_5min=6))
    agent.agent.load = 7
    poll()
    page = signed_in("viewer").get(PAGE)
    assert [values for _, values in page.context["charts"][0].rows] == [[4, 2, 2, 2], [4, 2, 2, 0]]
    for words in ("went from 2 cores to nothing", "spare</a> was revoked", "5-minute load was 7"):
        assert words in page.text
    assert "1 Mesos agent overloaded" in signed_in("viewer").get("/clusters/east/").text
    assert "Mesos agent</a> lends nothing" in signed_in("viewer").get("/clusters/east/hosts/n1.example/").text


def test_containers_are_filtered_and_an_agents_text_stays_text(full, start_agent, watch, signed_in):
    markup = "<script>alert(1)</script>"
    tasks = [task(markup, markup, labels={markup: markup}), revocable(labels={"team": "ads"})]
    watch(start_agent(markup, tasks=tasks), start_agent("\n", tasks=[task()]))
    reader = signed_in()
    for url in [PAGE, *(f"{PAGE}agents/{row.pk}/" for row in full.agents.all())]:
        assert markup not in reader.get(url).text
    for query in ({"framework": "spark"}, {"sla": "revocable"}, {"label": "team=ads"}):
        assert [row.record.task for row in reader.get(PAGE, query).context["containers"].rows] == ["batch"]


def test_every_column_sorts(full, start_agent, watch, signed_in):
    agents = [start_agent(f"h{n}", tasks=[task(), revocable()]) for n in (2, 3, 1)]
    for agent, load in zip(agents, (3, 1, 2), strict=True):
        agent.agent.load = load
    watch(*agents)
    sorted_by = check_sorting(signed_in(), PAGE)
    assert {name for name, told_apart in sorted_by.items() if told_apart} >= {"Host", "Load"}
    assert sorted_by.keys() >= {"State", "Pool", "Allocated", "Estimate", "Lent", "Framework", "Task", "SLA"}


def test_nonsense_in_the_url_is_harmless(full, agent, watch, signed_in):
    watch(agent)
    nonsense = dict.fromkeys(("span", "sla", "state", "revocations-page", "agents-sort"), "x")
    page = signed_in().get(PAGE, nonsense)
    assert [row.record for row in page.context["agents"].page] == [full.agents.get()]


def test_queries_do_not_grow_with_the_agents(full, agent, start_agent, watch, signed_in):
    reader, counts = signed_in(), []
    for size in (1, 6):
        watch(agent, *(start_agent(f"h{n}", tasks=[task(), revocable()]) for n in range(size)))
        with CaptureQueriesContext(connection) as queries:
            reader.get(PAGE)
        counts.append(len(queries))
    assert counts[0] == counts[1]


def test_setting_up_with_a_modules_file(full, signed_in):
    modules = json.dumps(recorded("modules_fixed_and_load"), indent=3).replace("\n", "\r\n")
    typed = {
        "agents": "127.0.0.1:1,\r\n\r\n127.0.0.1:2\r\n",
        "allowed_networks": "127.0.0.1",
        "modules": modules,
    }
    assert submit(signed_in(), f"{PAGE}setup/", **typed).status_code == 302
    assert saved().agents == ("http://127.0.0.1:1", "http://127.0.0.1:2")
    assert (saved().estimator, saved().qos) == (EstimatorConfig("fixed", "cpus:4"), Qos(6, 4))


def test_a_refusal_shows_beside_its_field_and_keeps_what_was_typed(full, signed_in):
    typed = {"master": "127.0.0.1", "allowed_networks": "127.0.0.1", "kind": "fixed", "resources": "cpus:4GB"}
    page = submit(signed_in(), f"{PAGE}setup/", **typed, username="warden", password="hunter2")
    assert "expected a number" in page.context["form"].errors["resources"][0]
    assert ("cpus:4GB</textarea>" in page.text, "hunter2" in page.text, "warden" in page.text) == (
        True,
        False,
        False,
    )
    assert not Source.objects.exists()


@pytest.mark.parametrize("field", ["master", "agents"])
def test_a_password_typed_into_an_address_is_not_sent_back(full, signed_in, field):
    typed = {field: "http://ops:hunter2@127.0.0.1:5050", "allowed_networks": "127.0.0.1"}
    page = submit(signed_in(), f"{PAGE}setup/", **typed).text
    assert "not inside a URL" in page
    assert "http://127.0.0.1:5050" in page
    assert "hunter2" not in page


@pytest.mark.parametrize(
    "estimator", [EstimatorConfig("fixed", ""), EstimatorConfig("usage", cpu_threshold=0.07)]
)
def test_saving_an_untouched_form_changes_nothing(full, agent, watch, signed_in, estimator):
    watch(agent, estimator=estimator, username="warden", password="hunter2")
    before = Source.objects.values("stored_config", "password").get()
    for url in (f"{PAGE}setup/", f"{PAGE}setup/n1.example/"):
        assert submit(signed_in(), url).status_code == 302
        assert Source.objects.values("stored_config", "password").get() == before
    submit(signed_in(), f"{PAGE}setup/", forget="on")
    assert Source.objects.get().credentials is None


def test_an_override_holds_only_what_differs(full, agent, watch, signed_in):
    watch(agent)
    url = f"{PAGE}setup/n1.example/"
    submit(signed_in(), url, load_5min="9")
    assert saved().overrides == (Override("n1.example", qos=Qos(9)),)
    submit(signed_in(), url, load_5min="", kind="none")
    assert [(each.estimator.kind, each.qos) for each in saved().overrides] == [("none", None)]
    submit(signed_in(), url, kind="")
    assert saved().overrides == ()


@pytest.mark.parametrize("typed", [{"resources": "cpus:8"}, {"cpu_threshold": "50"}, {"warmup": "1"}])
def test_an_overrides_values_are_not_dropped_for_want_of_an_estimator(full, agent, watch, signed_in, typed):
    watch(agent)
    page = submit(signed_in(), f"{PAGE}setup/n1.example/", **typed)
    assert "Choose an estimator" in page.context["form"].errors["kind"][0]
    assert saved().overrides == ()
