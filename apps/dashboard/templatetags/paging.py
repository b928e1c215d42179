from django import template

from apps.paging.messages import kind_label
from apps.paging.selectors.matching import routes_of

register = template.Library()
register.filter(kind_label)
register.filter(routes_of)
