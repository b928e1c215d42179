import pytest

from apps.clusters.models import AuditEntry, Cluster
from apps.engine.validation import InputError
from apps.storm.observe.addresses import parse_address
from apps.storm.observe.connections import configure, connect, connect_once

pytestmark = pytest.mark.django_db
URL = "http://127.0.0.1:8080"


@pytest.mark.parametrize(
    ("typed", "address"),
    [
        (f" {URL}/ ", URL),
        ("127.0.0.1:8080", URL),
        ("HTTP://127.0.0.1:8080/index.html", URL),
        (f"{URL}/topology.html?id=a#b", URL),
        (f"{URL}/api/v1/cluster/summary", URL),
        ("https://127.0.0.1/storm/api/v1", "https://127.0.0.1/storm"),
        ("http://ops:p%40ss@127.0.0.1:8080", URL),
    ],
)
def test_an_address_as_people_copy_it(typed, address):
    assert parse_address(typed).url == address


@pytest.mark.parametrize(
    "typed",
    [
        "",
        "ftp://127.0.0.1",
        "http://",
        "http://a b",
        "http://127.0.0.1:99999",
        "http://127.0.0.1:0",
        "http://a..b",
        "http://ops:12/secret@127.0.0.1:8080",
        "http://ops:12#secret@127.0.0.1:8080",
        "a\x00",
        "\ud800",
    ],
)
def test_a_bad_address_is_refused(typed):
    with pytest.raises(InputError, match="ui_url"):
        parse_address(typed)


def test_the_server_can_limit_the_hosts(settings):
    settings.STORM_HOSTS = ["127.0.1.*"]
    assert parse_address("127.0.1.7").url == "http://127.0.1.7"
    with pytest.raises(InputError, match="FAIRWEATHER_STORM_HOSTS"):
        parse_address(URL)


@pytest.mark.parametrize(
    ("credentials", "field"),
    [
        ({"password": "s3cret"}, "username"),
        ({"username": "a:s3cret"}, "username"),
        ({"header_value": "s3cret"}, "header_name"),
        ({"header_name": "X-Key"}, "header_value"),
        ({"header_name": "X-Key", "header_value": "s3cret\r\nX: y"}, "header_value"),
        ({"header_name": "X-Key", "header_value": "s3cret é"}, "header_value"),
        ({"username": "a", "header_name": "authorization", "header_value": "s3cret"}, "header_name"),
        ({"ca_certificate": "s3cret é"}, "ca_certificate"),
        ({"ca_certificate": "s3cret"}, "ca_certificate"),
    ],
)
def test_bad_credentials_are_refused_without_being_repeated(credentials, field):
    with pytest.raises(InputError) as refused:
        connect(name="east", ui_url=URL, actor="test", **credentials)
    assert refused.value.path == field
    assert "s3cret" not in str(refused.value)
    assert not Cluster.objects.exists()


def test_credentials_stay_until_cleared_and_never_follow_the_address_elsewhere():
    east = connect(name="east", ui_url="http://ops:p%40ss@127.0.0.1:8080", actor="test")
    kept = configure(
        cluster=east, ui_url=f"{URL}/storm", header_name="X-Key", header_value="s3cret", actor="test"
    )
    assert (kept.username, kept.password, kept.header_value) == ("ops", "p@ss", "s3cret")
    cleared = configure(cluster=east, username="", actor="test")
    assert (cleared.password, cleared.header_value) == ("", "s3cret")
    assert configure(cluster=east, ui_url="http://127.0.0.1:8081", actor="test").header_value == ""
    audit = str(list(AuditEntry.objects.values()))
    assert "has_basic_auth" in audit
    assert not any(secret in audit for secret in ("ops", "p@ss", "p%40ss", "s3cret"))


def test_serving_the_same_ui_again_adds_no_cluster():
    first = connect_once(ui_url=URL, actor="test")
    assert connect_once(ui_url=f"{URL}/index.html", actor="test") == first
    assert (first.name, connect_once(ui_url=f"{URL}/other", actor="test").name) == ("storm", "storm-2")
