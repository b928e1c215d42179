import ssl

import pytest
from django.core.exceptions import ImproperlyConfigured

from scheduler_site.database_url import database_settings
from scheduler_site.redis_url import redis_settings


@pytest.mark.parametrize(
    ("given", "meant"),
    [
        ("redis://cache", "redis://cache:6379/0"),
        ("redis://", "redis://localhost:6379/0"),
        ("redis://:p%40ss@cache:7000/3", "redis://:p%40ss@cache:7000/3"),
        ("redis://ana:p@ss@[::1]/1", "redis://ana:p%40ss@[::1]:6379/1"),
        ("rediss://cache/0?ssl_cert_reqs=required", "rediss://cache:6379/0"),
    ],
)
def test_the_broker_and_the_cache_get_one_server(given, meant):
    found = redis_settings(given)
    assert (found.broker_url, found.cache["LOCATION"]) == (meant, [meant])


@pytest.mark.parametrize("query", ["socket_timeout=5&health_check_interval=30", "db=2", "client_name=web"])
def test_the_options_of_redis_py_reach_the_cache_as_in_the_first_release(query):
    found = redis_settings(f"redis://cache?{query}")
    assert found.cache["LOCATION"] == [f"redis://cache:6379/0?{query}"]
    assert (found.broker_url, found.broker_tls) == ("redis://cache:6379/0", {})


@pytest.mark.parametrize("spelling", ["", "?ssl_cert_reqs=required", "?ssl_cert_reqs=CERT_REQUIRED"])
def test_certificates_are_checked(spelling):
    checks = {"ssl_cert_reqs": ssl.CERT_REQUIRED, "ssl_check_hostname": True}
    assert redis_settings(f"rediss://cache{spelling}").broker_tls == checks


def test_sentinels_may_be_listed_as_celery_lists_them():
    found = redis_settings("sentinel://:pw@a;sentinel://:pw@b:26380/1?master_name=storm")
    assert found == redis_settings("sentinel://:pw@a,b:26380/1?master_name=storm")
    assert found.cache["LOCATION"] == [("a", 26379), ("b", 26380)]
    assert (found.broker_options["master_name"], found.broker_tls) == ("storm", {})


@pytest.mark.parametrize(
    "url",
    [
        "hunter2",
        "amqp://:hunter2@cache",
        "redis://:hunter2/x@cache",
        "redis://:1#hunter2@cache",
        "redis://:1?hunter2=@cache",
        "redis://:hunter2@cache/zero",
        "redis://:hunter2@cache?socket_timeout=long",
        "rediss://:hunter2@cache?ssl_cert_reqs=perhaps",
        "rediss://:hunter2@cache?ssl_ca_certs=/nonexistent",
    ],
)
def test_a_bad_redis_url_is_refused_without_its_password(url):
    with pytest.raises(ImproperlyConfigured, match="REDIS_URL") as refusal:
        redis_settings(url)
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    ("query", "seconds"),
    [("", 60), ("?options=", 60), ("?options=-c%20idle_in_transaction_session_timeout%3D5000", None)],
)
def test_a_limit_on_idle_transactions_in_the_url_stands(tmp_path, query, seconds):
    found = database_settings(f"postgres://db/name{query}", data_dir=tmp_path, idle_transaction_seconds=60)
    assert found["IDLE_TRANSACTION_SECONDS"] == seconds
