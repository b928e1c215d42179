import pytest
from django.template import engines

from apps.engine.accounting import Amounts


def render(source):
    return engines["django"].from_string(source).render({"used": Amounts(1, 2), "nothing": None})


@pytest.mark.parametrize(
    "source",
    [
        "{{ gone }}",
        "{{ used.gone|date:'Y' }}",
        "{{ gone|default:'x' }}",
        "{% load dashboard %}{% icon gone %}",
        "{% if used and used.gone %}{% endif %}",
        "{% for one in used.gone %}{% endfor %}",
    ],
)
def test_a_name_that_does_not_exist_fails_the_test(source):
    with pytest.raises(pytest.fail.Exception, match="gone"):
        render(source)


def test_a_template_may_ask_for_an_optional_variable():
    assert render("{% if gone or nothing.cpu %}no{% endif %}{% firstof gone used.cpu %}") == "1"
