import msgspec
import pytest

from apps.mesos import messages
from apps.mesos.labels import Labeller
from tests.support.mesos import decoded, recorded


def ref(value):
    return {"value": value}


def resource(name, **fields):
    return {"name": name, "type": "SCALAR", "scalar": {"value": 1}, **fields}


def task(task_id="t", executor="e", framework="f", resources=(), labels=()):
    fields = {"task_id": ref(task_id), "framework_id": ref(framework), "resources": list(resources)}
    return fields | {
        "executor_id": None if executor is None else ref(executor),
        "labels": {"labels": list(labels)},
    }


def container(framework="f", executor="e"):
    return messages.Container(messages.ContainerId("c"), messages.Id(framework), messages.Id(executor))


def label(*launched, of=None, **lists):
    state = {
        "get_frameworks": {
            "frameworks": [{"framework_info": {"id": ref(key), "name": f"name-{key}"}} for key in "gf"]
        },
        "get_executors": {
            "executors": [
                {
                    "executor_info": {
                        "executor_id": ref("e"),
                        "framework_id": ref(key),
                        "source": f"source-{key}",
                    }
                }
                for key in "gf"
            ]
        },
        "get_tasks": {"launched_tasks": list(launched), **lists},
    }
    return Labeller(msgspec.convert(state, messages.State)).label(of or container())


@pytest.mark.parametrize(
    ("resources", "sla"),
    [
        ([resource("cpus", revocable={})], "revocable"),
        ([resource("cpus"), resource("mem", revocable={})], "non_revocable"),
        ([resource("cpus"), resource("cpus", revocable={})], "non_revocable"),
        ([resource("mem")], None),
    ],
)
def test_the_first_cpus_decide_the_sla(resources, sla):
    assert label(task(resources=resources)).labels.get("scheduler_sla") == sla


@pytest.mark.parametrize(("executor", "found"), [(None, "e"), ("other", ""), ("", "")])
def test_the_task_id_is_compared_only_without_an_executor_id(executor, found):
    assert label(task("e", executor)).task == found


def test_the_first_launched_task_comes_before_queued_ones():
    assert label(task("one"), task("two"), queued_tasks=[task("queued")]).task == "one"
    assert label(queued_tasks=[task("queued")]).task == "queued"


def test_executor_ids_are_told_apart_by_framework():
    found = label(task("theirs", framework="g"), task("ours"))
    assert (found.task, found.labels) == ("ours", {"framework": "name-f", "source": "source-f"})


def test_the_last_of_a_repeated_label_wins_and_a_value_is_optional():
    labels = label(task(labels=[{"key": "a", "value": "1"}, {"key": "a", "value": "2"}, {"key": "b"}])).labels
    assert (labels["a"], labels["b"]) == ("2", "")


def test_a_task_cannot_forge_our_labels():
    forged = [{"key": key, "value": "revocable"} for key in ("framework", "source", "scheduler_sla")]
    assert label(task(labels=forged)).labels == {"framework": "name-f", "source": "source-f"}


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ({"of": container(framework="x")}, "does not list its framework"),
        ({"of": container(executor="x")}, "does not list its executor"),
        ({"of": messages.Container(messages.ContainerId("c"))}, "standalone"),
        ({"of": messages.Container(messages.ContainerId("c", messages.Id("p")))}, "nested"),
        ({"pending_tasks": [task()]}, "pending"),
        ({"terminated_tasks": [task()], "completed_tasks": [task()]}, "No launched or queued task"),
    ],
)
def test_an_unmatched_container_says_why(arguments, reason):
    assert reason in label(**arguments).unmatched


def label_recorded(name):
    state = decoded(recorded(f"v1_agent_get_state_{name}"))
    info = state.get_executors.executors[0].executor_info
    return Labeller(state).label(container(info.framework_id.value, info.executor_id.value))


def test_a_recorded_aurora_task():
    assert label_recorded("aurora").labels == {
        "framework": "Aurora",
        "source": "root.devel.stress-docker.0",
        "scheduler_sla": "non_revocable",
        "org.apache.aurora.tier": "preemptible",
        "org.apache.aurora.metadata.target": "performance",
    }


def test_a_recorded_command_task_matches_by_its_id():
    assert label_recorded("command").labels == {
        "framework": "default",
        "source": "1",
        "scheduler_sla": "non_revocable",
    }


def test_a_recorded_task_whose_ids_differ_is_unmatched():
    assert "No launched or queued task" in label_recorded("marathon").unmatched
