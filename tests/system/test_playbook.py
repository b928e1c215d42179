"""The Ansible playbook against a running server. Every host is reached by a local connection."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from benchmarks.rig.product import one_process
from tests.support.maintenance import HOSTS, three_hosts
from tests.support.needs import ROOT

pytestmark = pytest.mark.system

PATCH = """
- name: Ask what runs on the host
  ansible.builtin.uri:
    url: "{{ fairweather_url }}/api/v1/clusters/east/supervisors/{{ inventory_hostname }}/"
    headers: "{{ fairweather_headers }}"
  register: supervisor
- name: Fail if it is to
  ansible.builtin.assert:
    that: inventory_hostname != broken
- name: Note it
  ansible.builtin.shell:
    cmd: echo {{ storm_host }} {{ supervisor.json.status }} {{ supervisor.json.slots.used }} >> {{ log }}
"""


def test_the_playbook_patches_each_host_once_it_is_empty_and_goes_on_after_a_failure(tmp_path):
    (tmp_path / "east.json").write_text(json.dumps(three_hosts()))
    (tmp_path / "patch.yml").write_text(PATCH)
    hosts = {host.partition(".")[0]: {"storm_host": host} for host in HOSTS}
    local = {"ansible_connection": "local", "ansible_python_interpreter": sys.executable}
    (tmp_path / "inventory.yml").write_text(yaml.safe_dump({"supervisors": {"hosts": hosts, "vars": local}}))
    log = tmp_path / "patched"

    with one_process(tmp_path / "fairweather", "--load", tmp_path / "east.json") as product:
        environment = {
            "PATH": os.environ["PATH"],
            "LC_ALL": "C.UTF-8",
            "HOME": str(tmp_path),
            "ANSIBLE_REMOTE_TMP": str(tmp_path / "remote"),
            "ANSIBLE_PIPELINING": "true",
            "FAIRWEATHER_TOKEN": product.manage("token", "ansible", "--role", "operator"),
        }

        def play(**variables):
            variables |= {"fairweather_url": product.url, "fairweather_cluster": "east", "poll": 1}
            variables |= {"patch_tasks": tmp_path / "patch.yml", "log": log, "max_restarting": 0.5}
            command = [Path(sys.executable).with_name("ansible-playbook"), "-i", tmp_path / "inventory.yml"]
            command += [ROOT / "ansible" / "rolling-maintenance.yml"]
            command += [word for name, value in variables.items() for word in ("-e", f"{name}={value}")]
            return subprocess.run(
                command,
                env=environment,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                timeout=900,
            )

        failed = play(broken="n2")
        [job] = product.get("clusters/east/maintenances/")["results"]
        assert failed.returncode, failed.stdout
        assert product.get(job["url"])["ready"] == ["n2.example"], failed.stdout + failed.stderr
        assert f"maintenance_url={job['url']}" in failed.stdout

        resumed = play(broken="none", maintenance_url=job["url"])
        assert resumed.returncode == 0, resumed.stdout + resumed.stderr
        assert log.read_text().splitlines() == [f"{host} draining 0" for host in HOSTS]
        assert (product.get(job["url"])["state"], job["max_restarting"]) == ("done", 0.5)
        assert environment["FAIRWEATHER_TOKEN"] not in failed.stdout + resumed.stdout
