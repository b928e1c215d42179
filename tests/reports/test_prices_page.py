import pytest

from tests.support.pages import fields, words

R = "/clusters/east/reports/"
PRICES = R + "prices/"


def set_price(client, **typed):
    """Opens the form, and types only this."""
    return client.post(PRICES, fields(client.get(PRICES)) | {"currency": "EUR"} | typed, follow=True)


def rates(cluster):
    return [(price.core_hour, price.gib_hour) for price in cluster.prices.order_by("effective_from")]


def test_only_an_admin_sets_and_withdraws_a_price(cluster, signed_in):
    form = {"currency": "chf", "core_hour": "0.5", "starts": "2999-01-01", "tz": "Europe/Zurich"}
    assert signed_in("operator").post(R + "prices/", form).status_code == 403
    assert signed_in().post(R + "prices/", form).status_code == 302
    price = cluster.prices.get()
    assert (price.currency, price.gib_hour, f"{price.effective_from:%F %H}") == ("CHF", 0, "2998-12-31 23")
    assert signed_in("operator").post(R + f"prices/{price.pk}/withdraw/").status_code == 403
    signed_in().post(R + f"prices/{price.pk}/withdraw/")
    assert not cluster.prices.exists()


def test_a_price_backdated_over_another_keeps_the_form(cluster, signed_in):
    set_price(signed_in(), starts="2020-01-01")
    page = set_price(signed_in(), core_hour="0.77", starts="2021-01-01")
    assert "must not be in the past that has a price, which began on 2020-01-01 00:00 UTC" in words(page)
    assert fields(page)["core_hour"] == "0.77"


def test_a_second_future_price_keeps_the_first_ones_change(cluster, signed_in):
    client = signed_in()
    set_price(client, core_hour="1", gib_hour="1")
    set_price(client, starts="2998-01-01", core_hour="2")
    set_price(client, starts="2999-01-01", gib_hour="3")
    assert rates(cluster) == [(1, 1), (2, 1), (2, 3)]


def test_an_earlier_price_does_not_bring_a_later_change_forward_unasked(cluster, signed_in):
    client = signed_in()
    set_price(client, core_hour="1", gib_hour="1")
    set_price(client, starts="2999-01-01", core_hour="2")
    asked = set_price(client, starts="2998-01-01", gib_hour="3")
    assert asked.context["form"].errors["core_hour"] == ["Until then it is 1."]
    assert rates(cluster) == [(1, 1), (2, 1)]
    saved = client.post(PRICES, fields(asked), follow=True)
    assert rates(cluster) == [(1, 1), (2, 3), (2, 1)]
    assert "until 2999-01-01 00:00, when the next one replaces all its rates" in words(saved)


@pytest.mark.parametrize("typed", [{"gib_hour": "3"}, {"core_hour": "3"}])
def test_an_old_form_does_not_replace_a_price_that_it_did_not_show(cluster, signed_in, typed):
    client, coming = signed_in(), {"starts": "2999-01-01"}
    set_price(client, core_hour="1", gib_hour="1", **coming)
    old = fields(client.get(PRICES))
    set_price(client, core_hour="2", **coming)
    asked = client.post(PRICES, old | coming | typed)
    assert asked.context["form"].errors["core_hour"] == ["That price has 2."]
    assert rates(cluster) == [(2, 1)]
    assert client.post(PRICES, fields(asked)).status_code == 302


def test_a_form_from_before_the_first_price_does_not_undo_it(cluster, signed_in):
    client = signed_in()
    old = fields(client.get(PRICES))
    set_price(client, core_hour="1")
    asked = client.post(PRICES, old | {"currency": "EUR", "gib_hour": "3"})
    assert asked.context["form"].errors["core_hour"] == ["Until then it is 1."]
