import json

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from apps.clusters.models import Cluster
from apps.clusters.services.edits import edit
from apps.engine.changes import FreeSlot, SetSettings
from tests.support.builders import document, snapshot, topology
from tests.support.pages import settle, words

URL = "/clusters/east/settings/import/"
TABLE = {"g.csv": "tenant,cpu\nbo,4 cores"}


def send(client, files, url=URL, **fields):
    uploads = [SimpleUploadedFile(name, text.encode()) for name, text in files.items()]
    return client.post(url, {"uploads": uploads, **fields})


def test_only_the_previewed_import_is_applied(signed_in, cluster):
    preview = send(signed_in(), TABLE)
    assert "CPU 0 cores → 4 cores" in preview.text
    digest = preview.context["plan"].digest
    assert (
        "changed since the preview" in send(signed_in(), {"g.csv": "tenant,cpu\nbo,9"}, expected=digest).text
    )
    assert cluster.guarantees.get(tenant="bo").cpu == 0
    assert send(signed_in(), TABLE, expected=digest)["HX-Redirect"] == "/clusters/east/"
    assert cluster.guarantees.get(tenant="bo").cpu == 400


def test_an_import_restarts_no_worker_that_its_preview_did_not_show(signed_in, sandbox):
    cluster = sandbox(snapshot(topologies=[topology("t")]))
    files = {"a.json": json.dumps(document(topologies=[topology("t", max_heap=1024)]))}
    edit(cluster=cluster, changes=[FreeSlot(cluster.workers.get().supervisor.key, 6700)], actor="eve")
    digest = send(signed_in(), files).context["plan"].digest
    settle(cluster)

    assert "changed since the preview" in send(signed_in(), files, expected=digest).text
    assert cluster.workers.count() == 1


def test_on_hold_the_preview_still_names_who_will_be_evicted(signed_in, cluster):
    edit(cluster=cluster, changes=[SetSettings(hold=True)], actor="eve")
    assert "Once the hold is lifted Evicted second of ana" in words(send(signed_in(), TABLE))


def test_an_operator_sees_a_guarantee_but_cannot_import_it(signed_in, cluster):
    preview = send(signed_in("operator"), TABLE)
    assert "needs the admin role" in preview.text
    send(signed_in("operator"), TABLE, expected=preview.context["plan"].digest)
    assert cluster.guarantees.get(tenant="bo").cpu == 0


@pytest.mark.parametrize(
    ("role", "statuses"), [("viewer", [403, 403]), ("operator", [200, 403]), ("admin", [200, 200])]
)
def test_who_may_open_the_pages(signed_in, cluster, role, statuses):
    assert [signed_in(role).get(url).status_code for url in (URL, "/import/")] == statuses


def test_a_files_text_stays_text(signed_in, cluster):
    assert "&lt;b&gt;x" in send(signed_in(), {"g.csv": "tenant,cpu\n<b>x,1"}).text
    assert (
        "line 2: cpu &#x27;&lt;b&gt;&#x27; is not a number"
        in send(signed_in(), {"g.csv": "tenant,cpu\nx,<b>"}).text
    )


def test_a_new_cluster_needs_a_free_name(signed_in, cluster):
    files = {"a.json": json.dumps(document())}
    assert "already a cluster named east" in send(signed_in(), files, "/import/").text
    assert "Cluster name: Use only letters" in send(signed_in(), files, "/import/", name="My copy").text
    unnamed = send(signed_in(), TABLE, "/import/").text
    assert "Give the new cluster a name" in unnamed
    assert "Nothing was imported" not in unnamed  # the files come first in the form, so this is no error
    assert "Files: This field is required" in send(signed_in(), {}, "/import/").text
    digest = send(signed_in(), files, "/import/", name="west").context["plan"].digest
    send(signed_in(), files, "/import/", name="west", expected=digest)
    assert Cluster.objects.get(name="west").supervisors.count() == 2


def test_files_of_one_name_from_several_folders_are_explained(signed_in, cluster):
    def upload(*texts):
        files = [SimpleUploadedFile("storm.yaml", text.encode()) for text in texts]
        return words(signed_in().post(URL, {"uploads": files}))

    small, large = (f"supervisor.cpu.capacity: {cpu}\n" for cpu in (200, 400))
    way_out = "an upload does not carry its files' folders, so rename each file after its host"
    assert f"several files have this name, and so describe the same host; {way_out}" in upload(small, large)
    assert f"its identical copies make one host, 'storm'; {way_out}" in upload(small, small)
    assert "2 added" in upload(*(f"{small}storm.local.hostname: {host}" for host in "ab"))
