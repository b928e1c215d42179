"""Closing many hosts never weakens the entry of one."""

from datetime import UTC, datetime

import pytest

from tests.support.builders import snapshot
from tests.support.pages import url, words

C = "/api/v1/clusters/east/"
SOON, LATER = datetime(2998, 1, 1, tzinfo=UTC), datetime(2999, 1, 1, tzinfo=UTC)


@pytest.fixture
def rack(sandbox):
    return sandbox(snapshot())


def entry(cluster, host="n1.example"):
    return cluster.closed_hosts.values_list("kind", "expires", "reason").get(host=host)


def close_one(client, kind, expires=None, reason="Dead"):
    route = "drains/" if kind == "drain" else "blacklist/"
    assert (
        client.post(C + route, {"host": "n1.example", "reason": reason, "expires": expires}).status_code
        == 201
    )


@pytest.mark.parametrize(
    ("before", "asked", "after", "kept"),
    [
        (("drain", None), ("blacklist", SOON), ("drain", None, "Dead"), True),
        (("drain", None), ("blacklist", None), ("drain", None, "Dead"), True),
        (("blacklist", LATER), ("blacklist", SOON), ("blacklist", LATER, "Dead"), True),
        (("blacklist", None), ("drain", SOON), ("drain", None, "Dead; Switch"), True),
        (("drain", SOON), ("blacklist", LATER), ("drain", LATER, "Dead; Switch"), True),
        (("blacklist", SOON), ("drain", None), ("drain", None, "Dead; Switch"), False),
    ],
)
def test_closing_a_rack_keeps_the_stronger_of_each_part(rack, api, before, asked, after, kept):
    client = api("operator")
    close_one(client, *before)
    for _ in range(2):
        body = {"rack": "r1", "as": asked[0], "expires": asked[1], "reason": "Switch"}
        answer = client.post(C + "closures/", body).json()
        assert answer.get("kept") == (["n1.example"] if kept else None)
        assert (entry(rack), entry(rack, "n2.example")) == (after, (*asked, "Switch"))


def test_the_form_keeps_a_drain_and_says_so(rack, api, signed_in):
    close_one(api("operator"), "drain")
    form = {"rack": "r1", "kind": "blacklist", "reason": "Switch", "hours": "1"}
    page = words(signed_in("operator").post(url("closed-hosts"), form, follow=True))
    assert "Left draining, or closed for longer, as before: n1.example." in page
    assert entry(rack) == ("drain", None, "Dead")


def test_a_preview_of_blacklisting_a_rack_keeps_a_drain(rack, api, signed_in):
    close_one(api("operator"), "drain")
    form = {"add": "host", "host-place": "r1", "host-action": "blacklist"}
    page = signed_in("operator").post(url("preview"), form)
    assert page.context["sentences"] == ["Drain n1.example", "Blacklist n2.example"]


def test_one_hosts_entry_may_be_weakened(rack, api):
    client = api("operator")
    close_one(client, "drain")
    close_one(client, "blacklist", SOON, "Mended")
    assert entry(rack) == ("blacklist", SOON, "Mended")


def test_a_mistyped_host_is_not_called_safe_to_take_out(rack, api, signed_in):
    assert api("operator").post(C + "drains/", {"host": "n1.exmaple"}).json()["workers"] is None
    page = words(signed_in().get(url("host", "n1.exmaple")))
    assert "No supervisor has this host name now" in page
    assert ("safe to take out" in page, "No workers are on" in page) == (False, False)
