"""A page's forms, read as a browser would send them."""

from dataclasses import dataclass, field
from html.parser import HTMLParser


@dataclass
class Form:
    action: str
    method: str
    values: dict = field(default_factory=dict)


class _Reader(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.path, self.forms, self.values, self.open = path, [], {}, None

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        name = None if "disabled" in given else given.get("name")
        if tag == "form":
            self.forms.append(Form(given.get("action", self.path), given.get("method", "get")))
            self.values = self.forms[-1].values
        elif tag == "input" and name:
            if given.get("type") not in ("checkbox", "radio"):
                self.values[name] = given.get("value", "")
            elif "checked" in given:
                self.values[name] = given.get("value", "on")
        elif tag in ("select", "textarea"):
            self.open = tag, name
        elif tag == "option" and self.open and ("selected" in given or self.open[1] not in self.values):
            self.values[self.open[1]] = given["value"]

    def handle_data(self, data):
        if self.open and self.open[0] == "textarea":
            self.values[self.open[1]] = data.removeprefix("\n").replace("\n", "\r\n")

    def handle_endtag(self, tag):
        if tag in ("select", "textarea"):
            self.values.pop(None, None)
            self.open = None


def post_forms(response):
    reader = _Reader(response.wsgi_request.get_full_path())
    reader.feed(response.text)
    return [form for form in reader.forms if form.method == "post"]


def form_with(response, name):
    """The values of the first form that has this field."""
    return next(form.values for form in post_forms(response) if name in form.values)
