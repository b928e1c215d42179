"""Built into every template, so that a form cannot pass the CSRF check and yet act twice."""

from django import template
from django.template import RequestContext

from apps.dashboard import addresses, submissions

register = template.Library()
register.filter(addresses.page_address)


@register.simple_tag(takes_context=True)
def csrf_token(context: RequestContext) -> str:
    """Takes the place of Django's tag, and adds the form's id and its page's address."""
    return submissions.hidden_fields(context.request)
