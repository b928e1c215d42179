import re

from apps.clusters.services.wakeups import refresh_pages
from apps.dashboard import refresh

PAGE = "/clusters/east/hosts/"


def test_a_busy_process_skips_a_refresh_but_not_a_visit_a_filter_or_an_old_copy(cluster, signed_in):
    client = signed_in("viewer")
    stamp = re.search(r'data-stamp="(.+?)"', client.get(PAGE).content.decode())[1]
    refresh_pages(cluster=cluster)

    def status(shown):
        return client.get(PAGE, headers={"X-Stamp": shown} if shown else {}).status_code

    with refresh._turn:
        assert [status(shown) for shown in (stamp, "", "none", "old-0-1")] == [204, 200, 200, 200]
    assert status(stamp) == 200
