"""Lists what this code offers to programs, apart from what needs a database."""

import inspect
import os
import runpy
from functools import reduce
from importlib import import_module
from importlib.machinery import ModuleSpec
from unittest.mock import patch

from django.core.management import get_commands, load_command_class
from django.template import TemplateDoesNotExist, engines
from django.template.loader import get_template
from drf_spectacular.generators import SchemaGenerator

from scheduler_site.celery import app

# HTTPS and single sign-on are refused with no trusted proxy.
BASE = {"FAIRWEATHER_DATA": "/nonexistent", "FAIRWEATHER_TRUSTED_PROXIES": "127.0.0.9"}
BASE |= {"FAIRWEATHER_SECRET_KEY": "key", "DATABASE_URL": "postgres://127.0.0.1/unused"}


def main(given):
    app.loader.import_default_modules()
    tasks = {name: task for name, task in app.tasks.items() if not name.startswith("celery.")}
    named = {
        f"{module}:{name}": found
        for module, names in given["named"].items()
        for name in names.split()
        if (found := _find(module, name)) is not None
    }
    library = engines["django"].engine.template_libraries["dashboard"]
    calls = named | {f"task {name}": task.run for name, task in tasks.items()}
    calls |= {f"filter {name}": function for name, function in library.filters.items()}
    return {
        "schema": SchemaGenerator().get_schema(public=True),
        "calls": {name: _parameters(function) for name, function in calls.items()},
        "commands": {name: _flags(app, name) for name, app in get_commands().items() if "apps." in app},
        "queues": {name: app.amqp.router.route({}, name)["queue"].name for name in tasks},
        "settings": {name: _effect(name, value) for name, value in given["settings"].items()},
        "tags": dict.fromkeys(library.tags, True),
        "templates": {name: True for name in given["templates"].split() if _has_template(name)},
    }


def _find(module, name):
    try:
        return reduce(getattr, name.split("."), import_module(module))
    except (ImportError, AttributeError):
        return None


def _has_template(name):
    try:
        return bool(get_template(name))
    except TemplateDoesNotExist:
        return False


def _parameters(function):
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):  # an attribute, or a class with a built-in constructor
        return []
    return [
        {"name": each.name, "kind": each.kind.name}
        | ({} if each.default is each.empty else {"default": True})
        for each in parameters
    ]


def _flags(app, name):
    actions = load_command_class(app, name).create_parser("fairweather", name)._actions
    positional = [action for action in actions if not action.option_strings]
    flags = {flag: action for action in actions for flag in action.option_strings}
    flags |= {f"argument {index}": action for index, action in enumerate(positional)}
    return {
        "required": sorted(flag for flag, action in flags.items() if action.required),
        "flags": {
            flag: {
                "takes": action.nargs,
                "default": action.default,
                "choices": dict.fromkeys(action.choices or (), True),
            }
            for flag, action in flags.items()
        },
    }


def _effect(variable, value):
    """The values that setting a variable takes away and adds, whatever the code calls them."""
    before, after = _configured({}), _configured({variable: value})
    return {
        "default": {leaf: True for _, leaf in before - after},
        "given": {leaf: True for _, leaf in after - before},
    }


def _configured(variables):
    with patch.dict(os.environ, BASE | variables, clear=True):
        modules = [runpy.run_module(f"scheduler_site.{name}") for name in ("settings", "gunicorn_conf")]
    values = {name: value for module in modules for name, value in module.items()}
    return {
        (name, leaf)
        for name in values
        if name.isupper() or name == "workers"
        for leaf in _leaves(values[name])
    }


def _leaves(value):
    if isinstance(value, dict | list):
        return [
            leaf for item in (value.values() if isinstance(value, dict) else value) for leaf in _leaves(item)
        ]
    return [] if isinstance(value, ModuleSpec) else [str(value)]  # it prints an address in memory
