"""Progress bars, on a terminal only. They go to standard error and vanish when the work ends."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich.progress import (
    BarColumn,
    Progress,
    SpinnerColumn,
    TaskID,
    TaskProgressColumn,
    TextColumn,
    TimeElapsedColumn,
)

from flows.terminal.console import err, out, plain


class Bars:
    """One bar for each thing under way, such as a monitor."""

    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self._tasks: dict[str, TaskID] = {}

    def show(self, name: str, doing: str, done: int = 0, total: int | None = None) -> None:
        """Without a total the bar pulses."""
        description = f"{plain(name)}: {doing}"
        if name not in self._tasks:
            self._tasks[name] = self._progress.add_task(description)
        task = self._tasks[name]
        self._progress.update(task, description=description, completed=done)
        # `update` cannot take a total away again.
        next(shown for shown in self._progress.tasks if shown.id == task).total = total

    def hide(self, name: str) -> None:
        if name in self._tasks:
            self._progress.remove_task(self._tasks.pop(name))


@contextmanager
def progress_bars(as_json: bool) -> Iterator[Bars]:
    """JSON is printed as it comes, so no bar is drawn on a terminal that also shows JSON."""
    progress = Progress(
        SpinnerColumn(finished_text=" "),
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
        console=err,
        transient=True,
        redirect_stdout=False,
        disable=not err.is_terminal or (as_json and out.is_terminal),
    )
    with progress:
        yield Bars(progress)
