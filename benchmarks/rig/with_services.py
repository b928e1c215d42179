"""python -m benchmarks.rig.with_services COMMAND...: runs a command with DATABASE_URL and REDIS_URL set."""

import os
import subprocess
import sys

from benchmarks.rig import services

with services.postgres(durable=False) as database, services.redis_server() as broker:
    status = subprocess.call(
        sys.argv[1:], env=os.environ | {"DATABASE_URL": database.url, "REDIS_URL": broker.url}
    )
sys.exit(status)
