import threading
from contextlib import ExitStack

import pytest

from apps.scheduling import turns

RAISE = {"changes": [{"op": "set_guarantee", "tenant": "bo", "cpu": 400}]}
C = "/api/v1/clusters/east/"


@pytest.fixture
def full_line(monkeypatch):
    monkeypatch.setattr(turns, "_places", threading.BoundedSemaphore(0))


def test_only_so_many_plan_at_once_and_a_refusal_costs_no_place(monkeypatch):
    monkeypatch.setattr(turns, "PATIENCE_SECONDS", 0)
    with ExitStack() as planning:
        for _ in range(turns.AT_ONCE):
            planning.enter_context(turns.turn())
        for _ in range(turns.IN_LINE):
            with pytest.raises(turns.Busy), turns.turn():
                pass
    for _ in range(turns.IN_LINE + 1):
        with pytest.raises(KeyError), turns.turn():
            raise KeyError


def test_a_full_line_refuses_a_preview_but_no_edit(cluster, api, full_line):
    admin = api()
    refused = admin.post(C + "previews/", RAISE)
    assert (refused.status_code, refused["Retry-After"], refused.json()["code"]) == (429, "1", "throttled")
    assert admin.post(C + "changes/", RAISE).json()["changed"]


def test_a_full_line_is_a_notice_on_a_page_and_loses_nothing(cluster, signed_in, full_line):
    admin, row = signed_in(), {"g0-tenant": "new", "g0-cpu": "1 core"}
    assert b"Too many previews" in admin.post("/clusters/east/guarantees/preview/", row).content
    page = admin.post("/clusters/east/preview/", {"add": "kill", "kill-topology": "first"}).content
    assert (b"Too many previews" in page, b"Kill first" in page) == (True, True)
    assert admin.post("/clusters/east/guarantees/", row).status_code == 302
