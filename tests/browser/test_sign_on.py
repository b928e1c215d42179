"""OpenID Connect in Chromium: a server of its own, and a real provider on another site."""

import msgspec
import pytest
from playwright.sync_api import expect

from benchmarks.rig.product import MANAGE, Product
from tests.support import accessibility, builders
from tests.support.provider import running_provider
from tests.support.site import Site


@pytest.fixture(scope="module")
def product(tmp_path_factory):
    settings = {"DJANGO_SETTINGS_MODULE": "tests.browser.settings", "FAIRWEATHER_OIDC_RECHECK_SECONDS": "1"}
    return Product(tmp_path_factory.mktemp("site"), settings)


@pytest.fixture(scope="module")
def provider(product):
    with running_provider(product.folder, f"{product.url}/sign-in/oidc/callback/") as running:
        yield running


@pytest.fixture(scope="module")
def site(product, provider):
    """It starts while the provider hangs."""
    product.environment |= provider.settings
    (snapshot := product.folder / "east.json").write_bytes(msgspec.json.encode(builders.contended()))
    with product.process("serve", *MANAGE, "serve", "--port", product.port, "--load", snapshot):
        with provider.process.frozen():
            product.wait_until_healthy()
        yield Site(product)


@pytest.fixture(scope="module")
def context_options():
    return {"ignore_https_errors": True}  # Chromium does not know the provider's CA; the server does


def enter(page, subject):
    page.get_by_role("link", name="Continue with single sign-on").click()
    page.get_by_label("Subject").fill(subject)
    page.get_by_role("button", name="Enter").click()


def test_signing_in_losing_groups_on_an_open_page_and_signing_out(page, site, provider):
    provider.put("1", "admins", name="josé o'neil")
    page.goto("/accounts/?page=1")
    assert accessibility.faults(page) == []
    enter(page, "1")
    page.wait_for_url(f"{site.url}/accounts/?page=1")
    expect(page.get_by_role("row", name="josé o'neil")).to_contain_text("Groups: admins")
    page.get_by_role("link", name="josé o'neil").click()
    expect(page.get_by_text("come from its groups")).to_be_visible()
    assert accessibility.faults(page) == []

    page.goto("/clusters/east/tenants/")
    provider.put("1")
    expect(page.get_by_text("None of your groups gives access")).to_be_visible()
    provider.put("1", "east-ops")
    page.get_by_role("link", name="Continue with single sign-on").click()  # the provider still knows them
    page.wait_for_url(f"{site.url}/clusters/east/tenants/")

    page.get_by_text("josé o'neil · operator").click()
    expect(page.get_by_role("link", name="Change password")).to_have_count(0)
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_text("You are signed out")).to_be_visible()
    page.goto("/clusters/")
    provider.put("2", "staff", name="bo", groups_in="userinfo")
    enter(page, "2")
    expect(page.get_by_text("bo · viewer")).to_be_visible()


def test_a_local_admin_signs_in_while_the_provider_hangs(page, site, provider):
    with provider.process.frozen():
        site.sign_in(page)
        page.goto("/accounts/")
        expect(page.get_by_role("heading", name="Accounts")).to_be_visible()
