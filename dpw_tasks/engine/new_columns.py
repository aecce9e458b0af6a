"""Report, once, a column that the table did not have before. Names are public, so this costs nothing.

Only a header or a schema is read. JSON records have neither: a key there is part of one row.
"""

from sqlalchemy import Connection

from dpw_tasks.config.base import fold
from dpw_tasks.config.columns import stored_columns
from dpw_tasks.engine.inputs import Inputs
from dpw_tasks.outputs.alert import Notice, alarms
from dpw_tasks.outputs.alert.notice import NEW_COLUMN
from dpw_tasks.store import monitors
from dpw_tasks.wording import counted

_MOST_NAMED = 10


def tell_of_new_columns(db: Connection, inputs: Inputs) -> list[str]:
    """Returns what to announce. On a monitor's first run, the table's first file says what is not new."""
    monitor, sources = inputs.monitor, inputs.windowed.table.sources
    headers = list(dict.fromkeys(tuple(source.schema) for source in sources if source.schema))
    if not headers:
        return []
    present = {fold(name): name for header in headers for name in header}
    seen = monitors.note_columns(db, monitor.name, inputs.source, present) or set(map(fold, headers[0]))
    known = seen | set(map(fold, stored_columns(monitor.counted)))
    if not (new := [name for folded, name in present.items() if folded not in known]):
        return []
    names = ", ".join(new[:_MOST_NAMED]) + ", and others" * (len(new) > _MOST_NAMED)
    news = (
        f"The table has {counted(len(new), 'new column')}: {names}. dpw watches only those under `columns`."
    )
    alarms.post(db, monitor, Notice(status=NEW_COLUMN, details=(news,)))
    return [news]
