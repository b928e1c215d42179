import logging

from django.core.exceptions import DisallowedHost

from apps.clusters.outages.database import outage_behind


class OutagesInOneLine(logging.Filter):
    """Every request and task fails in an outage, and their tracebacks would tell nothing more."""

    def filter(self, record: logging.LogRecord) -> bool:
        error = record.exc_info[1] if record.exc_info else None
        if cause := outage_behind(error):
            message, detail = (text.partition("\n")[0] for text in (record.getMessage(), str(error)))
            record.msg, record.args = "%s: %s (%s)", (message, cause, detail)
            record.exc_info = record.exc_text = None
        return True


class WrongHostsInOneLine(logging.Filter):
    """A probe of any path but /healthz comes every few seconds, and Django's advice names its own setting."""

    def filter(self, record: logging.LogRecord) -> bool:
        if record.exc_info and isinstance(record.exc_info[1], DisallowedHost):
            record.msg = record.getMessage().replace("ALLOWED_HOSTS", "FAIRWEATHER_HOSTS")
            record.args = record.exc_info = record.exc_text = None
        return True
