import pytest
from django.core.cache import cache
from redis import RedisError

from apps.clusters.models import Cluster
from apps.clusters.services.edits import edit
from apps.engine.changes import Kill, SetGuarantee
from apps.scheduling.analysis.progress import Step
from apps.scheduling.analysis.remedies.search import find_remedies, next_size
from apps.scheduling.selectors.previews import forecaster_for, preview
from apps.scheduling.services import analyses
from apps.scheduling.services.brake import set_share
from tests.support.builders import contended, node, snapshot, tenant, topology, worker


def found(cluster, key):
    steps = find_remedies(forecaster_for(cluster=cluster), key)
    return {step.found.kind: step.found for step in steps if step.found}


def summaries(cluster, key):
    return {kind: remedy.summary for kind, remedy in found(cluster, key).items()}


def test_the_least_guarantee_and_the_fewest_supervisors_each_with_their_victims(cluster):
    remedies = found(cluster, "owed")
    assert {kind: (remedy.summary, remedy.evicted) for kind, remedy in remedies.items()} == {
        "guarantee": ("Raise bo's guarantee to 2.1 cores", ["second"]),
        "shrink": ("Shrink s from 4 to 1 executor", ["second"]),
        "add_supervisors": ("Add 1 supervisor like n1.example (4 cores, 4 GiB)", []),
    }
    assert preview(cluster=cluster, changes=[SetGuarantee("bo", cpu=200)]).started == []


def test_a_priority_that_takes_the_room_of_inside_work_of_its_own(sandbox):
    own = [topology("small", priority=5, executors=2, uptime=9), topology("wide", executors=8)]
    cluster = sandbox(contended(topologies=own, workers=[worker("small", "n1", s=2)]))
    remedy = found(cluster, "wide")["priority"]
    assert (remedy.summary, remedy.evicted) == ("Change its priority from 29 to 4", ["small"])


def test_passing_or_stopping_another_of_the_same_tenant(sandbox):
    own = [
        topology("first", priority=2, uptime=9),
        topology("second", priority=5, uptime=9),
        topology("late"),
    ]
    cluster = sandbox(contended(topologies=own))
    remedies = found(cluster, "late")
    assert (remedies["priority"].summary, remedies["priority"].evicted) == (
        "Change its priority from 29 to 4",
        ["second"],
    )
    assert (remedies["stop"].killed, remedies["stop"].evicted) in [(["first"], []), (["second"], [])]
    assert "guarantee" not in remedies


def test_only_as_many_hosts_are_opened_as_it_takes(sandbox):
    closed = ["n1.example", "n2.example", "n3.example"]
    cluster = sandbox(snapshot(nodes=3, blacklist=closed, topologies=[topology("wide", executors=8)]))
    assert summaries(cluster, "wide") == {
        "open_hosts": "Lift the blacklist on n1.example, n2.example",
        "add_supervisors": "Add 2 supervisors like n1.example (4 cores, 4 GiB)",
    }


def test_an_executor_that_fits_no_supervisor_can_only_shrink(sandbox):
    cluster = sandbox(snapshot(topologies=[topology("fat", executors=1, cpu=500)]))
    assert summaries(cluster, "fat") == {"shrink": "Shrink s's CPU from 5 cores to 4 cores for each executor"}


def test_supervisors_are_of_a_shape_that_has_what_it_needs(sandbox):
    learner = topology("learn") | {"components": [{"id": "s", "executors": 3, "resources": {"gpu": 1}}]}
    nodes = [node("n1"), node("n2"), node("g1", resources={"gpu": 1})]
    remedies = summaries(sandbox(snapshot(nodes=nodes, topologies=[learner])), "learn")
    assert remedies["add_supervisors"] == "Add 2 supervisors like g1.example (4 cores, 4 GiB, 1 gpu)"


def test_a_round_robin_topology_gets_the_supervisors_it_needs(sandbox):
    dealt = topology("dealt", executors=12, round_robin=True, isolated_nodes=1)
    remedies = summaries(sandbox(snapshot(nodes=5, topologies=[dealt])), "dealt")
    assert remedies["isolated_nodes"] == "Let it use 3 supervisors instead of 1"


def test_an_invalid_topology_gets_the_heap_it_needs(sandbox):
    cluster = sandbox(snapshot(topologies=[topology("heavy", executors=1, on_heap=1000)]))
    assert summaries(cluster, "heavy")["max_heap"] == "Raise its max heap to 1,000 MB"


def test_a_hold_can_be_lifted(sandbox):
    cluster = sandbox(contended(tenants=[tenant("bo", 400, 1024)], settings={"hold": True}))
    assert found(cluster, "owed")["lift_hold"].evicted == ["second"]


def test_an_isolated_pool_can_grow(sandbox):
    parts = {"tenants": [tenant("ana", isolated_nodes=1)], "topologies": [topology("wide", isolated_nodes=3)]}
    assert summaries(sandbox(snapshot(nodes=4, scheduler="multitenant", **parts)), "wide") == {
        "guarantee": "Raise ana's isolated pool to 3 supervisors",
        "shrink": "Ask for 1 isolated supervisor instead of 3",
    }


def test_revocable_capacity_is_offered(sandbox):
    nodes = [node("n1", revocable={"cpu": 400, "memory": 1024})]
    parts = {"topologies": [topology("one", priority=0), topology("two")], "workers": [worker("one", "n1")]}
    assert found(sandbox(snapshot(nodes=nodes, **parts)), "two")["best_effort"].evicted == []


def test_a_remedy_says_if_it_trips_the_brake(cluster):
    set_share(cluster=cluster, share=0.2, actor="test")
    remedies = found(cluster, "owed")
    assert (remedies["guarantee"].needs_approval, remedies["add_supervisors"].needs_approval) == (True, False)


@pytest.mark.parametrize("guess", [None, 0, 7, 40])
def test_the_next_size_is_always_one_not_yet_decided(guess):
    assert all(
        low < next_size(low, high, guess) < high for low in range(-1, 30) for high in range(low + 2, 50)
    )


class TestInCelery:
    @pytest.fixture
    def sent(self, monkeypatch):
        messages = []
        monkeypatch.setattr(analyses, "enqueue", lambda task, *args: messages.append(args))
        return messages

    @staticmethod
    def look(cluster, **options):
        cluster.refresh_from_db()
        return analyses.remedies(cluster=cluster, topology=cluster.topologies.get(key="owed"), **options)

    def test_many_readers_share_one_search(self, cluster, sent):
        assert not any(self.look(cluster).complete for _ in range(3))
        [message] = sent
        analyses.run_analysis(*message)
        assert (self.look(cluster).complete, len(self.look(cluster).results), len(sent)) == (True, 3, 1)

    def test_a_lost_message_is_sent_again_while_a_reader_waits(self, cluster, sent, monkeypatch):
        def loses_the_first(task, *args):
            sent.append(args)
            if len(sent) > 1:
                analyses.run_analysis(*args)

        monkeypatch.setattr(analyses, "RESEND_SECONDS", 0.01)
        monkeypatch.setattr(analyses, "enqueue", loses_the_first)
        assert self.look(cluster, wait=60).complete

    def test_a_dead_workers_search_is_taken_over_when_its_lease_ends(self, cluster, monkeypatch, settings):
        def dies(*_):
            yield Step(1, 2)
            raise SystemExit

        settings.ROUND_LEASE_SECONDS = 0.2
        with monkeypatch.context() as patch:
            patch.setitem(analyses.KINDS, "remedies", analyses.Kind(dies))
            with pytest.raises(SystemExit):
                analyses.run_analysis(cluster.pk, "remedies", "owed")
        assert len(self.look(cluster, wait=60).results) == 3

    def test_results_for_an_earlier_state_are_never_given_as_current(self, cluster, sent):
        analyses.run_analysis(cluster.pk, "remedies", "owed")
        edit(cluster=cluster, changes=[Kill("second")], actor="test")
        analysis = self.look(cluster)
        assert (analysis.complete, analysis.results, len(analysis.earlier)) == (False, [], 3)

    def test_a_cluster_that_never_rests_still_gets_an_answer(self, cluster, monkeypatch):
        def restless(*_):
            other = Cluster.objects.get(pk=cluster.pk)
            edit(cluster=other, changes=[SetGuarantee("cy", cpu=other.revision)], actor="test")
            yield Step(1, 1, "found")

        monkeypatch.setitem(analyses.KINDS, "remedies", analyses.Kind(restless))
        analyses.run_analysis(cluster.pk, "remedies", "owed")
        monkeypatch.setattr(analyses, "enqueue", lambda *_: None)
        assert self.look(cluster).earlier == ["found"]

    def test_previews_work_while_redis_is_down(self, cluster, monkeypatch):
        def down(*_):
            raise RedisError("refused")

        for method in ("get", "set", "add"):
            monkeypatch.setattr(cache, method, down)
        assert preview(cluster=cluster, changes=[Kill("second")]).started == ["owed"]
        assert not self.look(cluster).complete


def test_a_raised_heap_is_one_that_nimbus_accepts(sandbox):
    heavy = topology("heavy") | {
        "components": [{"id": "s", "executors": 1, "on_heap": 1000, "off_heap": 500}]
    }
    remedies = summaries(sandbox(snapshot(topologies=[heavy])), "heavy")
    assert remedies["max_heap"] == "Raise its max heap to 1,500 MB"
