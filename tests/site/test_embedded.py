import pytest
from waitress.adjustments import Adjustments

from apps.storm.managed import policy_cache
from scheduler_site.embedded import IN_MEMORY, Parser
from tests.support.builders import contended
from tests.support.nimbus import FakeNimbus


@pytest.mark.django_db
def test_only_the_plugins_body_is_kept_in_memory():
    def kept_in_memory(path, authorization):
        parser = Parser(Adjustments())
        head = f"POST {path} HTTP/1.1\r\nAuthorization: {authorization}\r\nContent-Length: 9\r\n\r\n"
        parser.received(head.encode())
        return parser.body_rcv.getbuf().overflow == IN_MEMORY

    nimbus = FakeNimbus(contended())
    policy_cache.reader.ask(patience=0)
    assert kept_in_memory(nimbus.url, f"Bearer {nimbus.token}")
    assert not kept_in_memory(nimbus.url, "Bearer wrong")
    assert not kept_in_memory("/api/v1/clusters/", f"Bearer {nimbus.token}")
