from django.db import connection

from apps.clusters.database import BATCH
from apps.clusters.services.edits import edit
from apps.engine.changes import CloseHost, OpenHost, RemoveGuarantee, SetGuarantee

NAMES = [f"n{n}" for n in range(BATCH + 2)]


def test_no_deletion_has_more_parameters_than_sqlite_is_sure_to_take(cluster):
    made = [change for name in NAMES for change in (CloseHost(name, "drain"), SetGuarantee(name))]
    edit(cluster=cluster, changes=made, actor="test")
    sizes = []

    def measure(execute, sql, params, many, context):
        if sql.startswith("DELETE") and "clusters_tenant" not in sql:
            sizes.append(len(params))
        return execute(sql, params, many, context)

    undone = [change for name in NAMES for change in (OpenHost(name), RemoveGuarantee(name))]
    with connection.execute_wrapper(measure):
        edit(cluster=cluster, changes=undone, actor="test")
    assert (cluster.closed_hosts.count(), cluster.guarantees.count()) == (0, 2)
    assert max(sizes) <= BATCH + 1  # and the cluster
