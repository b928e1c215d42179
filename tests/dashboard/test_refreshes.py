import re

import pytest
from django.forms import Select
from pytest_django.asserts import assertHTMLEqual

from apps.clusters.services.facts import mark_stale
from apps.dashboard import refresh
from apps.dashboard.forms.filters import Menu
from apps.dashboard.templatetags import reports

PAGE = "/clusters/east/hosts/"


def test_a_busy_process_skips_a_refresh_but_not_a_visit_a_filter_or_an_old_copy(cluster, signed_in):
    client = signed_in("viewer")
    stamp = re.search(r'data-stamp="(.+?)"', client.get(PAGE).content.decode())[1]
    mark_stale(cluster=cluster, cause="down")

    def status(shown):
        return client.get(PAGE, headers={"X-Stamp": shown} if shown else {}).status_code

    with refresh._turns.take():
        assert [status(shown) for shown in (stamp, "", "none", "old-0-1")] == [204, 200, 200, 200]
    assert status(stamp) == 200


@pytest.mark.parametrize(("others_worked", "granted"), [(0, True), (60, False)])
def test_the_next_refresh_is_put_off_if_other_threads_needed_the_time(monkeypatch, others_worked, granted):
    monkeypatch.setattr(refresh, "_work_of_other_threads", iter([0, others_worked, 0, 0]).__next__)
    monkeypatch.setattr(refresh, "LONGEST_REST_SECONDS", 60)
    turns = refresh.Turns()
    with turns.take() as first:
        assert first
    with turns.take() as second:
        assert second == granted


def test_refreshes_share_the_weeks_charts_for_one_period_and_visits_never_do(cluster, signed_in, monkeypatch):
    client = signed_in("viewer")
    drawn = []
    monkeypatch.setattr(reports, "usage_charts", lambda *_: drawn.append(1) or [])
    reports._recent_history.cache_clear()

    def draws(period, **headers):
        monkeypatch.setattr(refresh, "period", lambda: period)
        drawn.clear()
        assert b"The last 7 days" in client.get("/clusters/east/", headers=headers).content
        return len(drawn)

    assert [draws(period, x_stamp="none") for period in (1, 1, 2)] == [1, 0, 1]
    assert draws(2) == 1


def test_a_menu_is_what_djangos_own_would_be():
    choices = [("", "All"), ('<b>"x', '<b>"x'), ("r1", "r1")]
    for value in (None, "", '<b>"x'):
        ours, theirs = (kind(choices=choices).render("rack", value, {"id": "i"}) for kind in (Menu, Select))
        assertHTMLEqual(ours, theirs)
