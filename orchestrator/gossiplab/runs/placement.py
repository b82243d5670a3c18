"""Where a command's runs take place. It opens their runtime, and their dashboard if they have one."""

import atexit
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from gossiplab.dashboard import Dashboard
from gossiplab.runs.session import Session
from gossiplab.runtimes import AUTO, RUNTIMES, declared_options, open_runtime, read_options, runtime_class
from gossiplab.runtimes.running_commands import registered
from gossiplab.runtimes.runtime import Runtime
from gossiplab_node.errors import InputError


@dataclass(frozen=True)
class Placement:
    """Where and how widely a command's runs take place. None of it changes their results."""

    runtime: str | None = None
    """By default it is the one that the folder had, or `auto`."""
    workers: int | None = None
    jobs: int | None = None
    dashboard: bool = False
    options: Mapping[str, Any] = field(default_factory=dict)
    """The runtime's own options. One that is None was not given."""

    def __post_init__(self) -> None:
        for name, count in (("workers", self.workers), ("jobs", self.jobs)):
            if count is not None and (not isinstance(count, int) or count < 1):
                raise InputError(f"`{name}` must be a whole number of at least 1, not {count!r}")
        if self.runtime:
            read_options(self.runtime, self.options)

    def continuing(self, record: Mapping[str, Any]) -> Self:
        """Fills in what was not given from a run's summary or a sweep's index, as far as the runtime keeps it."""
        runtime = self.runtime or record.get("runtime") or AUTO
        key = runtime_class(runtime).options_key if runtime in RUNTIMES else None
        if not key:
            return replace(self, runtime=runtime)
        options = {name: value for name, value in record.get(key, {}).items() if name in declared_options()}
        options |= {name: value for name, value in self.options.items() if value is not None}
        earlier = record if record.get("runtime") == runtime else {}
        workers, jobs = self.workers or earlier.get("workers"), self.jobs or earlier.get("jobs")
        return replace(self, runtime=runtime, workers=workers, jobs=jobs, options=options)

    @contextmanager
    def session(self, notify: Callable[[str], object]) -> Iterator[Session]:
        """A dashboard that is up already is always used. One started here stays up, except after Ctrl-C."""
        with registered(), self._open_runtime(notify) as runtime:
            dashboard = None
            if runtime.dashboard:
                get = Dashboard.start if self.dashboard else Dashboard.find
                dashboard = get(runtime.dashboard)
            elif self.dashboard:
                notify(f"No dashboard: {runtime.why_no_dashboard}.")
            try:
                if dashboard:
                    notice = f" ({dashboard.notice})" if dashboard.notice else ""
                    notify(f"Dashboard: {dashboard.address}{notice}")
                yield Session(runtime, dashboard)
            except KeyboardInterrupt:
                if dashboard and dashboard.started_here:
                    dashboard.stop()
                raise

    @contextmanager
    def _open_runtime(self, notify: Callable[[str], object]) -> Iterator[Runtime]:
        """Keeps a reusable runtime open, for as long as a new one would inherit the same from this process."""
        key = self.runtime, repr(self.options), Path.cwd(), frozenset(os.environ.items())
        runtime = _idle.pop(key, None) or open_runtime(self.runtime or AUTO, self.options, notify)
        try:
            yield runtime
        finally:
            _close_idle()
            # Another thread may have just kept one.
            if not runtime.reusable or _idle.setdefault(key, runtime) is not runtime:
                runtime.close()


_idle: dict[object, Runtime] = {}
"""The runtime that waits for this process's next call, with torch imported."""


@atexit.register
def _close_idle() -> None:
    with suppress(KeyError):
        while True:
            _idle.popitem()[1].close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)
