"""Settings, all from the environment. docs/deployment.md lists the variables; none is required."""

from datetime import timedelta
from importlib.util import find_spec
from ipaddress import ip_network
from pathlib import Path

import django_stubs_ext
from django.core.exceptions import ImproperlyConfigured

from apps.accounts.oidc.config import read_config
from scheduler_site.database_url import database_settings
from scheduler_site.environment import Environment
from scheduler_site.redis_url import redis_settings
from scheduler_site.secret import checked_credential_keys, stored_secret_key

django_stubs_ext.monkeypatch()
env = Environment()


def listed(name: str, *default: str) -> list[str]:
    return [item.strip() for item in env.list(name, default=list(default)) if item.strip()]


# A wheel carries templates and static files inside this package; a checkout has them beside it.
PACKAGE = Path(__file__).resolve().parent
INSTALLED = (PACKAGE / "templates").is_dir()
BASE_DIR = PACKAGE if INSTALLED else PACKAGE.parent
DEFAULT_DATA = Path.home() / ".local/share/fairweather" if INSTALLED else BASE_DIR / ".data"
DATA_DIR = Path(env.str("FAIRWEATHER_DATA", "") or DEFAULT_DATA).resolve()
PUBLISH_DIR = Path(env.str("FAIRWEATHER_PUBLISH_DIR", "") or DATA_DIR / "published").resolve()

SECRET_KEY = env.str("FAIRWEATHER_SECRET_KEY", "") or stored_secret_key(DATA_DIR)
CREDENTIAL_KEYS = checked_credential_keys(listed("FAIRWEATHER_CREDENTIAL_KEYS"))  # the first encrypts
DEBUG = False
ALLOWED_HOSTS = [*listed("FAIRWEATHER_HOSTS"), "localhost", "127.0.0.1", "[::1]"]
ROOT_URLCONF = "scheduler_site.urls"
TIME_ZONE = "UTC"
USE_I18N = False
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
DATA_UPLOAD_MAX_MEMORY_SIZE = 4 * 1024 * 1024  # of a form or a JSON body; snapshots and files may be larger
DATA_UPLOAD_MAX_NUMBER_FIELDS = 5000  # the form of guarantees has twelve for each tenant

ROUND_LEASE_SECONDS = env.float("FAIRWEATHER_LEASE_SECONDS", 15)
HISTORY_DAYS = max(1, env.int("FAIRWEATHER_HISTORY_DAYS", 400))
MEASUREMENT_DAYS = max(1, env.int("FAIRWEATHER_MEASUREMENT_DAYS", 30))
ALERT_WEBHOOK = env.str("FAIRWEATHER_ALERT_WEBHOOK", "")
ALERT_UNMET_SECONDS = env.float("FAIRWEATHER_ALERT_UNMET_SECONDS", 300)
ALERT_PENDING_SECONDS = env.float("FAIRWEATHER_ALERT_PENDING_SECONDS", 900)
ALERT_GATHER_SECONDS = env.float("FAIRWEATHER_ALERT_GATHER_SECONDS", 15)
STORM_HOSTS = listed("FAIRWEATHER_STORM_HOSTS", "*")  # where an admin may point a poll
STORM_FILES = listed("FAIRWEATHER_STORM_FILES", "*")  # the keytabs and keys that an admin may name
COMPONENT_PAGES_PER_MINUTE = env.int("FAIRWEATHER_COMPONENT_PAGES_PER_MINUTE", 20)  # for each cluster

INSTALLED_APPS = [
    "apps.clusters",
    "apps.accounts",
    "apps.measurements",
    "apps.scheduling",
    "apps.storm",
    "apps.mesos",
    "apps.reports",
    "apps.paging",
    "apps.api",
    "apps.dashboard",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "axes",
    "django_filters",
    "django_htmx",
    "django_tables2",
    "drf_spectacular",
    "drf_spectacular_sidecar",
    "rest_framework",
]
MIDDLEWARE = [
    "scheduler_site.middleware.trusted_proxy",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "csp.middleware.CSPMiddleware",
    "scheduler_site.middleware.room_for_nimbus",
    "apps.api.health.answer_probes",
    "scheduler_site.bodies.measure_chunked_bodies",
    "scheduler_site.middleware.plain_requests",
    "apps.api.uploads.free_upload_place",
    "apps.api.writes.note_writes",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "apps.accounts.sso.ProxyMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "apps.accounts.oidc.sessions.RecheckMiddleware",
    "apps.dashboard.submissions.ActOnceMiddleware",
    "apps.dashboard.sign_in_required.SignInRequiredMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "axes.middleware.AxesMiddleware",
]

# Data

DATABASES = {
    "default": database_settings(
        env.str("DATABASE_URL", ""), data_dir=DATA_DIR, idle_transaction_seconds=4 * ROUND_LEASE_SECONDS
    )
}
REDIS_URL = env.str("REDIS_URL", "")
_redis = redis_settings(REDIS_URL)
CACHES = {"default": _redis.cache}

# Work

CELERY_BROKER_URL = _redis.broker_url
CELERY_BROKER_TRANSPORT_OPTIONS = _redis.broker_options
CELERY_BROKER_USE_SSL = _redis.broker_tls
CELERY_BROKER_CONNECTION_MAX_RETRIES = None
CELERY_BROKER_CONNECTION_RETRY_ON_STARTUP = True
CELERY_WORKER_PREFETCH_MULTIPLIER = 1 if REDIS_URL else 0
CELERY_WORKER_HIJACK_ROOT_LOGGER = False
CELERY_WORKER_ENABLE_REMOTE_CONTROL = False
CELERY_TASK_IGNORE_RESULT = True
CELERY_TASK_PUBLISH_RETRY = False  # the database records what is due, so a lost message only delays it
CELERY_BEAT_SCHEDULER = "scheduler_site.beat:Scheduler"

# Access

AUTH_USER_MODEL = "accounts.Account"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"}
    for name in ("MinimumLength", "CommonPassword", "NumericPassword")
]
AUTHENTICATION_BACKENDS = [
    "axes.backends.AxesStandaloneBackend",
    "django.contrib.auth.backends.ModelBackend",
    "apps.accounts.sso.ProxyBackend",
    "apps.accounts.oidc.sessions.ProviderBackend",
]
OIDC = read_config(env)
# By name and address together, so that a stranger cannot lock an admin out.
AXES_LOCKOUT_PARAMETERS = [["username", "ip_address"]]
AXES_FAILURE_LIMIT = 10
AXES_COOLOFF_TIME = timedelta(minutes=5)
AXES_RESET_ON_SUCCESS = True
AXES_DISABLE_ACCESS_LOG = True
AXES_SENSITIVE_PARAMETERS = ["username"]  # it may be a misplaced password; the log keeps the address
AXES_LOCKOUT_CALLABLE = "apps.api.failures.locked_out"
LOGIN_URL = "dashboard:sign-in"
LOGIN_REDIRECT_URL = "/"
CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": ["'self'"],
        "style-src": ["'self'", "'unsafe-inline'"],  # Plotly styles its charts inline
        "img-src": ["'self'", "data:", "blob:"],
        "object-src": ["'none'"],
        "base-uri": ["'none'"],
        "form-action": ["'self'"],
        "frame-ancestors": ["'none'"],
    }
}

# Behind a proxy

TRUSTED_PROXIES = [ip_network(network) for network in listed("FAIRWEATHER_TRUSTED_PROXIES")]
_sso_header = env.str("FAIRWEATHER_SSO_HEADER", "")
SSO_HEADER = "HTTP_" + _sso_header.upper().replace("-", "_") if _sso_header else ""
HTTPS = env.bool("FAIRWEATHER_HTTPS", False)
if (HTTPS or SSO_HEADER) and not TRUSTED_PROXIES:
    raise ImproperlyConfigured("Set FAIRWEATHER_TRUSTED_PROXIES to your proxy's address or network.")
SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
SECURE_SSL_REDIRECT = SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = HTTPS
SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = HTTPS
SECURE_HSTS_SECONDS = 365 * 24 * 3600 if HTTPS else 0
SECURE_REDIRECT_EXEMPT = ["^healthz$"]

# Pages

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [BASE_DIR / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "builtins": ["apps.dashboard.templatetags.submissions"],
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ],
        },
    }
]
DJANGO_TABLES2_TEMPLATE = "parts/table.html"
PLOTLY = find_spec("plotly")
assert PLOTLY
STATIC_URL = "/static/"
STATICFILES_DIRS = [BASE_DIR / "static", ("plotly", Path(str(PLOTLY.origin)).parent / "package_data")]
WHITENOISE_USE_FINDERS = True  # no collectstatic step

# API

API_REQUESTS_PER_MINUTE = env.int("FAIRWEATHER_API_REQUESTS_PER_MINUTE", 6000)
REST_FRAMEWORK = {
    "DEFAULT_THROTTLE_CLASSES": ["apps.api.throttle.CallerThrottle"],
    "DEFAULT_AUTHENTICATION_CLASSES": [
        "apps.api.access.BearerAuthentication",
        "rest_framework.authentication.SessionAuthentication",
    ],
    "DEFAULT_PERMISSION_CLASSES": ["apps.api.access.HasRole"],
    "DEFAULT_PARSER_CLASSES": ["apps.api.parsers.BoundedJSONParser"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_PAGINATION_CLASS": "apps.api.paging.Pages",
    "DEFAULT_FILTER_BACKENDS": [
        "apps.api.filtering.Filters",
        "apps.api.filtering.StableOrdering",
    ],
    "DEFAULT_SCHEMA_CLASS": "apps.api.schema.Schema",
    "DEFAULT_METADATA_CLASS": None,  # the schema describes the routes; OPTIONS does not
    "EXCEPTION_HANDLER": "apps.api.errors.handle_exception",
}
SPECTACULAR_SETTINGS = {
    "TITLE": "Fairweather",
    "DESCRIPTION": "CPU is in percent of a core (100 is one core), and memory in MB (MiB).",
    "VERSION": "1",
    "OAS_VERSION": "3.1.0",
    "SCHEMA_PATH_PREFIX": r"/api/v1/(clusters/\{cluster\}/)?",
    "COMPONENT_SPLIT_REQUEST": True,
    "SERVE_INCLUDE_SCHEMA": False,
    "SERVE_PERMISSIONS": ["apps.api.access.HasRole"],
    "SWAGGER_UI_DIST": "SIDECAR",
    "SWAGGER_UI_FAVICON_HREF": "SIDECAR",
    "SWAGGER_UI_SETTINGS": {"validatorUrl": None},
    "POSTPROCESSING_HOOKS": ["apps.api.schema.add_format_schemas"],
}

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "%(asctime)s %(levelname)s %(name)s: %(message)s"}},
    "filters": {
        "outages": {"()": "scheduler_site.logs.OutagesInOneLine"},
        "hosts": {"()": "scheduler_site.logs.WrongHostsInOneLine"},
    },
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain", "filters": ["outages"]}},
    "root": {"handlers": ["stderr"], "level": env.str("FAIRWEATHER_LOG_LEVEL", "WARNING")},
    "loggers": {
        "django.request": {"level": "ERROR"},
        "django.security.DisallowedHost": {"filters": ["hosts"]},
        "waitress.queue": {"level": "ERROR"},
        "httpx": {"level": "WARNING"},  # it logs each URL, and a webhook's is a secret
        # These would log a route's address. Its failures are logged without it.
        "apprise": {"propagate": False, "level": "DEBUG"},  # a failure's cause is read from its debug log
        "urllib3": {"level": "ERROR"},
    },
}
