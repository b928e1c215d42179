"""Reading pages in tests."""

import html
import re

from django.urls import get_resolver, reverse
from django.utils.html import strip_tags

from apps.scheduling.services.rounds import run_round


def url(name, *arguments, cluster="east"):
    return reverse(f"dashboard:{name}", args=[cluster, *arguments])


def words(response):
    """A page's text, with single spaces."""
    assert response.status_code == 200
    spaced = re.sub(r"(</?(?:td|th|dt|dd|li|p|h\d|div)\b)", r" \1", response.content.decode())
    return " ".join(html.unescape(strip_tags(spaced)).split())


def fields(response):
    """The page's inputs, as a browser would send them."""
    tags = re.findall(r"<input [^>]*>", response.content.decode())
    tags = [tag for tag in tags if 'type="checkbox"' not in tag or " checked" in tag]
    pairs = ((re.search(r'name="([^"]*)"', tag), re.search(r'value="([^"]*)"', tag)) for tag in tags)
    return {name[1]: html.unescape(value[1]) if value else "" for name, value in pairs if name}


def post_and_confirm(client, address, form):
    """Says yes if the page asks before it evicts."""
    answer = client.post(address, form)
    if asked := re.search(r'name="edit" value="([^"]+)"', answer.content.decode()):
        return client.post(url("confirm"), {"edit": asked[1]})
    return answer


def settle(cluster):
    run_round(cluster.pk)
    cluster.refresh_from_db()


def routes():
    """The name of every page, and the names of its URL's arguments."""
    reverses = get_resolver().namespace_dict["dashboard"][1].reverse_dict
    return {name: reverses[name][0][0][1] for name in reverses if isinstance(name, str)}
