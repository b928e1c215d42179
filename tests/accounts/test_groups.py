import environ
import pytest
from django.core.exceptions import ImproperlyConfigured
from hypothesis import given
from hypothesis import strategies as st

from apps.accounts.oidc.config import read_config
from apps.accounts.oidc.groups import Rights, rights_of

EAST, WEST = frozenset(["east"]), frozenset(["west"])
MAPPING = {
    "staff": Rights(),
    "ads": Rights(tenant="ads", clusters=EAST),
    "growth": Rights(tenant="growth"),
    "leads": Rights(manages="eng"),
    "east-ops": Rights("operator", clusters=EAST),
    "west-ops": Rights("operator", clusters=WEST),
    "east-admins": Rights("admin", clusters=EAST),
}


@pytest.mark.parametrize(
    ("groups", "rights"),
    [
        ("other", None),
        ("staff east-admins", Rights("admin", clusters=EAST)),
        ("east-ops west-ops", Rights("operator", clusters=EAST | WEST)),
        ("west-ops east-admins", Rights("admin", clusters=EAST)),
        ("staff ads", Rights(tenant="ads", clusters=EAST)),
        ("growth leads", Rights(tenant="growth", manages="eng")),
        ("ads west-ops", Rights("operator", clusters=WEST)),
    ],
)
def test_groups_add_up(groups, rights):
    assert rights_of(groups.split(), MAPPING) == rights


ROLES, TENANTS = ["viewer", "operator", "admin"], st.sampled_from(["", "a", "b"])
RIGHTS = st.builds(
    Rights, st.sampled_from(ROLES), TENANTS, TENANTS, st.sampled_from([None, EAST, WEST, EAST | WEST])
)


@given(st.dictionaries(st.sampled_from("pqrs"), RIGHTS, min_size=1))
def test_groups_together_give_nothing_that_none_gives_alone(mapping):
    def allowed(rights):
        roles = ROLES[: ROLES.index(rights.role) + 1]
        each = [*roles, rights.tenant and f"for {rights.tenant}", rights.manages and f"over {rights.manages}"]
        return {
            (cluster, one) for cluster in rights.clusters or ["east", "west", "new"] for one in each if one
        }

    assert allowed(rights_of(mapping, mapping)) <= set().union(*map(allowed, mapping.values()))


def config(monkeypatch, **changed):
    good = {"ISSUER": "https://localhost", "CLIENT_ID": "fairweather", "GROUPS": '{"staff": {}}'}
    for name, value in (good | changed).items():
        monkeypatch.setenv(f"FAIRWEATHER_OIDC_{name}", value)
    return read_config(environ.Env())


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("ISSUER", "http://id.invalid"),
        ("CLIENT_ID", ""),
        ("GROUPS", ""),
        ("GROUPS", "ops=operator"),
        ("GROUPS", '{"ops": {"role": "root"}}'),
        ("GROUPS", '{"ops": {"role": "admin", "cluster": "east"}}'),
        ("GROUPS", '{"ops": {"clusters": "east"}}'),
        ("DEFAULT_ROLE", "guest"),
        ("CA_FILE", "missing.pem"),
        ("RECHECK_SECONDS", "1m"),
        ("GRACE_SECONDS", "60"),
    ],
)
def test_a_wrong_setting_is_named(monkeypatch, name, value):
    with pytest.raises(ImproperlyConfigured, match=f"^FAIRWEATHER_OIDC_{name} "):
        config(monkeypatch, **{name: value})


def test_the_secret_is_taken_as_it_is_and_never_shown(monkeypatch):
    read = config(monkeypatch, CLIENT_SECRET="$ecret")
    assert (read.client_secret, "$ecret" in repr(read)) == ("$ecret", False)
