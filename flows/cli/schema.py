"""`dpw schema`."""

import json


def schema() -> None:
    """Print the JSON Schema of a monitor, so that an editor can complete and check its keys.

    Example: dpw schema > monitor.schema.json
    """
    from dpw_tasks.config.json_schema import monitor_schema

    print(json.dumps(monitor_schema(), indent=2))
