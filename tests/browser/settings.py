"""For the server that the browser tests start."""

from scheduler_site.settings import *  # noqa: F403
from scheduler_site.settings import LOGGING, TEMPLATES
from tests.support.template_names import check_names

check_names(TEMPLATES, LOGGING)
