"""Runs Apache Storm's own scheduler on a snapshot. Needs Java 17 and Maven."""

import json
import subprocess
from pathlib import Path
from typing import Any

POM = """<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>fairweather</groupId><artifactId>storm-peer</artifactId><version>0</version>
  <dependencies><dependency>
    <groupId>org.apache.storm</groupId><artifactId>storm-server</artifactId><version>{version}</version>
  </dependency></dependencies>
</project>"""


class Storm:
    def __init__(self, version: str, folder: Path) -> None:
        """Has Maven put that version's jars in the folder."""
        self.jars = folder / "jars"
        (folder / "pom.xml").write_text(POM.format(version=version), encoding="utf-8")
        command = ["mvn", "-q", "-B", "dependency:copy-dependencies", f"-DoutputDirectory={self.jars}"]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)

    def plan(self, snapshot: Path, runs: int) -> dict[str, Any]:
        source = Path(__file__).with_name("StormPeer.java")
        command = ["java", "-cp", f"{self.jars}/*", str(source), str(snapshot), "default", str(runs)]
        output = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
        result: dict[str, Any] = json.loads(output.splitlines()[-1])
        return result
