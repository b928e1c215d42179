import pytest

from apps.storm.observe.client import Access, StormUi
from apps.storm.observe.survey import Memory, take_survey
from apps.storm.observe.translation import to_snapshot
from tests.support.storm_ui import FakeUi


@pytest.fixture
def ui():
    with FakeUi() as server:
        yield server


class Watcher:
    """Polls with no database, remembering one survey for the next."""

    def __init__(self, url):
        self.url, self.survey, self.now = url, None, 0

    def poll(self, after=1):
        self.now += after
        readings, memory = (self.survey.readings, self.survey.memory) if self.survey else ({}, Memory())
        with StormUi(Access(self.url)) as ui:
            self.survey = take_survey(
                ui, readings=readings, memory=memory, now=self.now, on_read=lambda _: None
            )
        self.snapshot = to_snapshot(self.survey, "east")
        return self.snapshot

    def topology(self, name):
        return next(topology for topology in self.snapshot.topologies if topology.name == name)

    def components(self, name):
        return {component.id: component for component in self.topology(name).components}

    def workers(self, name):
        return [worker for worker in self.snapshot.workers if worker.topology == self.topology(name).id]

    def gaps(self, name):
        return self.survey.readings[self.topology(name).id].gaps


@pytest.fixture
def watcher(ui):
    return Watcher(ui.url)
