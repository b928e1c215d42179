"""Fails the test that renders a template's misspelt name, which Django would leave blank.

Only `{% if name %}` and `{% for x in name %}` may name a variable that is not there: that is how a template
takes an optional one. Even they may not name a field that an object lacks.
"""

import logging
from collections.abc import Mapping, Sequence

import pytest
from django.template import VariableDoesNotExist
from django.template.context import BaseContext

OPTIONAL_PARTS = (BaseContext, Mapping, Sequence, type(None))


def fail(message):
    pytest.fail(message)  # not an Exception, which `{% if a and b %}` would swallow


class Undefined(str):
    """For Django's `string_if_invalid`. It is used for `{{ name }}`, with or without filters, and by tags."""

    def __mod__(self, name):
        return fail(f"A template names {name}, which does not exist.")


class MissingFields(logging.Handler):
    """Django logs every lookup that fails, even in the tags that then ignore it."""

    def emit(self, record):
        error = record.exc_info and record.exc_info[1]
        if isinstance(error, VariableDoesNotExist) and not isinstance(error.params[1], OPTIONAL_PARTS):
            fail(f"{record.args[1]} names {error.params[0]}, which {type(error.params[1]).__name__} lacks.")


def check_names(templates, logging_settings):
    templates[0]["OPTIONS"]["string_if_invalid"] = Undefined("%s")
    logging_settings["handlers"]["missing_fields"] = {"()": MissingFields}
    logging_settings["loggers"]["django.template"] = {
        "level": "DEBUG",
        "handlers": ["missing_fields"],
        "propagate": False,
    }
