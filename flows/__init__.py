"""The Prefect flows and the `dpw` command."""

import os

# dpw contacts only what its user configured. Prefect reads these when it is first imported, and every
# process that dpw starts inherits them.
os.environ.update(
    DO_NOT_TRACK="1",
    PREFECT_SERVER_ANALYTICS_ENABLED="false",
    PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY="false",
    PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS="false",
    PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT="false",
)
# pydantic would search every installed package for plugins, which could also record what it validates.
os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
# OpenBLAS's idle threads spin for a tenth of a second, on cores that reading needs. This is 2**20 cycles.
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")
