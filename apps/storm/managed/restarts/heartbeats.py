"""Tells from Storm's UI whether a worker works: its counts must rise between two heartbeats.

Uptime alone says nothing, since it turns positive while a bolt still prepares.
"""

from collections.abc import Mapping

from msgspec import Struct

from apps.clusters.models import Restart
from apps.engine.wording import some
from apps.storm.observe.client import StormUi


class _Executor(Struct, rename="camel"):
    host: str = ""
    port: int = 0
    uptime_seconds: int | None = None
    emitted: int | None = None
    executed: int | None = None


class _ComponentPage(Struct, rename="camel"):
    component_type: str = ""
    executor_stats: list[_Executor] = []


class Heartbeat(Struct):
    uptime: int
    counts: dict[str, int]  # by component: tuples that a spout has emitted, or a bolt executed


class Heartbeats:
    """Reads each component's page once."""

    def __init__(self, ui: StormUi) -> None:
        self._ui = ui
        self.pages: dict[tuple[str, str], _ComponentPage] = {}

    def of(self, restart: Restart) -> Heartbeat | None:
        """None unless each of its executors has sent one from this slot. Raises UiError."""
        uptimes, counts = [], {}
        # Storm's own executors run none of the tenant's code, and may have nothing to do.
        for component in own_components(restart.executors) or restart.executors:
            page = self._page(restart.topology, component)
            here = [e for e in page.executor_stats if (e.host, e.port) == (restart.host, restart.port)]
            if len(here) < restart.executors[component]:
                return None
            uptimes += [executor.uptime_seconds or 0 for executor in here]
            is_spout = page.component_type == "spout"
            counts[component] = sum((e.emitted if is_spout else e.executed) or 0 for e in here)
        return Heartbeat(min(uptimes), counts)

    def _page(self, topology: str, component: str) -> _ComponentPage:
        if (topology, component) not in self.pages:
            page = self._ui.get(_ComponentPage, "topology", topology, "component", component)
            self.pages[topology, component] = page
        return self.pages[topology, component]


def own_components(executors: Mapping[str, int]) -> list[str]:
    return [component for component in executors if not component.startswith("__")]


def doubt(first: Heartbeat | None, latest: Heartbeat | None, *, active: bool) -> str:
    """Why these heartbeats of one process do not show that it works, or nothing if they do."""
    if not latest:
        return "Storm's UI shows no heartbeat from it."
    if not first or latest.uptime <= first.uptime:
        return "Storm's UI has shown only one heartbeat from it."
    still = [c for c in own_components(latest.counts) if latest.counts[c] <= first.counts.get(c, 0)]
    if still and active:
        return f"In Storm's UI the count of {some(still, 3)} is not rising: it has not started, or is idle."
    return ""
