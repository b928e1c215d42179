import re

from django.forms import Select
from pytest_django.asserts import assertHTMLEqual

from apps.clusters.services.facts import mark_stale
from apps.dashboard import refresh
from apps.dashboard.forms.filters import Menu

PAGE = "/clusters/east/hosts/"


def test_a_busy_process_skips_a_refresh_but_not_a_visit_a_filter_or_an_old_copy(cluster, signed_in):
    client = signed_in("viewer")
    stamp = re.search(r'data-stamp="(.+?)"', client.get(PAGE).content.decode())[1]
    mark_stale(cluster=cluster, cause="down")

    def status(shown):
        return client.get(PAGE, headers={"X-Stamp": shown} if shown else {}).status_code

    with refresh._drawing:
        assert [status(shown) for shown in (stamp, "", "none", "old-0-1")] == [204, 200, 200, 200]
    assert status(stamp) == 200


def test_a_menu_is_what_djangos_own_would_be():
    choices = [("", "All"), ('<b>"x', '<b>"x'), ("r1", "r1")]
    for value in (None, "", '<b>"x'):
        ours, theirs = (kind(choices=choices).render("rack", value, {"id": "i"}) for kind in (Menu, Select))
        assertHTMLEqual(ours, theirs)
