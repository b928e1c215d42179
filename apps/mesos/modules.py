"""Reads the JSON that an operator passes to a Mesos agent as `--modules`."""

from difflib import SequenceMatcher
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from apps.engine.validation import InputError, decode
from apps.mesos.config import Config, EstimatorConfig, Qos
from apps.mesos.resources import ResourceError, parse_resources

FIXED_ESTIMATOR = "org_apache_mesos_FixedResourceEstimator"
LOAD_CONTROLLER = "org_apache_mesos_LoadQoSController"
LONGEST_TEXT = 262_144

_THRESHOLDS = ("load_threshold_5min", "load_threshold_15min")

T = TypeVar("T")


class _Parameter(Struct):
    key: str
    value: str | float

    def __post_init__(self) -> None:
        self.key = self.key.strip()


class _Module(Struct):
    name: str = ""
    parameters: list[_Parameter] | _Parameter | None = None


class _Library(Struct):
    modules: list[_Module] | _Module | None = None


class _Modules(Struct):
    libraries: list[_Library] | _Library


def with_modules(config: Config, text: str) -> Config:
    """The config with the estimator and load thresholds that the modules state. Others are ignored."""
    modules = {
        module.name.strip(): _listed(module.parameters)
        for library in _listed(_decode(text).libraries)
        for module in _listed(library.modules)
    }
    _check_spelling(modules, FIXED_ESTIMATOR, ("resources",))
    _check_spelling(modules, LOAD_CONTROLLER, _THRESHOLDS)
    if FIXED_ESTIMATOR not in modules and LOAD_CONTROLLER not in modules:
        raise InputError("modules", f"Neither {FIXED_ESTIMATOR} nor {LOAD_CONTROLLER} is listed.")
    if FIXED_ESTIMATOR in modules:
        config = replace(config, estimator=_fixed(modules[FIXED_ESTIMATOR]))
    if LOAD_CONTROLLER in modules:
        config = replace(config, qos=_load(modules[LOAD_CONTROLLER], config.qos))
    return config


def _check_spelling(modules: dict[str, list[_Parameter]], known: str, keys: tuple[str, ...]) -> None:
    """Real modules have names as close as a slip is, so the parameters must point to `known` too."""
    if known in modules:
        return
    for name, parameters in modules.items():
        if any(parameter.key in keys for parameter in parameters) and (not name or _alike(name, known)):
            raise InputError("modules", f"The module {name[:80]!r} is unknown. Did you mean {known}?")


def _alike(*names: str) -> bool:
    first, second = (name[:80].lower().removeprefix("org_apache_mesos_") for name in names)
    return SequenceMatcher(None, first, second).ratio() >= 0.6


def _decode(text: str) -> _Modules:
    if len(text) > LONGEST_TEXT:
        raise InputError("modules", f"The JSON is longer than {LONGEST_TEXT:,} characters.")
    text = text.removeprefix("\N{BYTE ORDER MARK}").strip()
    if not text.startswith("{"):
        raise InputError(
            "modules", "Expected the JSON itself, starting with {, and not a flag or a file's name."
        )
    try:
        return decode(text.encode(errors="replace"), _Modules)
    except InputError as error:
        raise InputError("modules", str(error)) from None


def _listed(value: list[T] | T | None) -> list[T]:
    if value is None:
        return []
    return value if isinstance(value, list) else [value]


def _fixed(parameters: list[_Parameter]) -> EstimatorConfig:
    copies = [str(parameter.value) for parameter in parameters if parameter.key == "resources"]
    if not copies:
        raise InputError("modules", "The fixed estimator has no `resources` parameter.")
    try:
        for copy in copies:
            parse_resources(copy)
    except ResourceError as error:
        raise InputError("modules", f"The fixed estimator's resources: {error}") from None
    return EstimatorConfig(kind="fixed", resources=copies[-1])


def _load(parameters: list[_Parameter], current: Qos) -> Qos:
    thresholds = {}
    for parameter in parameters:
        if parameter.key in _THRESHOLDS:
            try:
                thresholds[parameter.key] = float(parameter.value)
            except ValueError:
                raise InputError("modules", f"{parameter.key} is not a number such as 6.5.") from None
    if not thresholds:
        raise InputError("modules", "The load controller needs load_threshold_5min or load_threshold_15min.")
    return replace(
        current,
        load_5min=thresholds.get("load_threshold_5min"),
        load_15min=thresholds.get("load_threshold_15min"),
    )
