"""The reporter's and the relay's own tests. tests/live/test_measuring.py runs them in a real Storm."""

import re
import subprocess
import zipfile

import pytest

from tests.support import needs

MODULE = needs.ROOT / "reporter"
JAVA_11 = 55
IN_A_WORKER = re.compile(
    r"/(Reporter|Loop|Sampler|Tasks|TaskCounts|ExecutorThreads|Heap|Totals|ReportWriter)\b"
)


@pytest.fixture(scope="module")
def maven():
    needs.program("java")
    needs.program("mvn")
    command = ["mvn", "--batch-mode", "-f", MODULE / "pom.xml", "package"]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_the_junit_tests_pass_and_the_jar_is_ours_alone_for_java_11(maven):
    assert maven.returncode == 0, maven.stdout[-6000:]
    assert re.search(r"Tests run: [1-9]\d+, Failures: 0, Errors: 0, Skipped: 0\n", maven.stdout)

    with zipfile.ZipFile(MODULE / "target" / "fairweather-reporter.jar") as jar:
        classes = {name: jar.read(name) for name in jar.namelist() if name.endswith(".class")}
    assert {name.rpartition("/")[0] for name in classes} == {"fairweather/reporter"}
    assert {int.from_bytes(code[6:8]) for code in classes.values()} == {JAVA_11}
    # A worker's classpath has no Jackson, and the reporter opens no connection.
    in_a_worker = b"".join(code for name, code in classes.items() if IN_A_WORKER.search(name))
    assert b"StormReporter" in in_a_worker
    assert not re.search(rb"com/fasterxml|java/net/", in_a_worker)
