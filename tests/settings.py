"""The product's settings, with a throwaway data folder and no shared Redis."""

import atexit
import os
import shutil
import tempfile

os.environ["FAIRWEATHER_DATA"] = tempfile.mkdtemp(prefix="fairweather-tests-")
atexit.register(shutil.rmtree, os.environ["FAIRWEATHER_DATA"], ignore_errors=True)
os.environ.pop("REDIS_URL", None)

from scheduler_site.settings import *  # noqa: E402, F403
from scheduler_site.settings import DATA_DIR, DATABASES, LOGGING, TEMPLATES  # noqa: E402
from tests.support.template_names import check_names  # noqa: E402

check_names(TEMPLATES, LOGGING)
STORM_HOSTS = ["127.0.0.1"]
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
WHITENOISE_AUTOREFRESH = True  # or every test client lists all static files
if "sqlite" in DATABASES["default"]["ENGINE"]:
    # A file, so that threads lock it as they do in production.
    DATABASES["default"]["TEST"] = {"NAME": str(DATA_DIR / "test.sqlite3")}
    DATABASES["default"]["OPTIONS"]["init_command"] += ";PRAGMA synchronous=OFF"
