"""Asks `gossiplab_node.worker.tracing` about a user's plug-ins, and keeps the answer until a file changes."""

import atexit
import hashlib
import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

from gossiplab.paths import cache_folder
from gossiplab.source.version import source_digest
from gossiplab_node.config.experiment import Experiment
from gossiplab_node.contract.usercode import Code, module_key, plugin_folders, worker_plugins
from gossiplab_node.errors import InputError
from gossiplab_node.files import write_atomically
from gossiplab_node.plugins import Source, split_plugin
from gossiplab_node.worker.tracing import Request, Trace

IDLE_SECONDS = 30
"""How long the tracing process waits for another request, with torch imported."""
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


def algorithm_spec(reference: str) -> dict[str, Any] | None:
    """The `spec` of the class that `my.py:name` names, as plain data, or None if it has none."""
    trace = _trace([reference], None, None)
    if trace.error:
        raise InputError(trace.error)
    return trace.spec


def present_code(experiment: Experiment, data: Path) -> Code:
    """The user's code as it is on the disk now. Without plug-ins it is empty, and costs nothing."""
    plugins = worker_plugins(experiment)
    trace = _trace(plugins, experiment, data) if plugins else Trace()
    folders = plugin_folders(plugins)
    files = {
        module_key(folders.index(file.parent), f"/{file.name}"): file
        for file, _ in map(split_plugin, plugins)
    }
    try:
        modules = {key: Source.read(file) for key, file in (trace.files | files).items()}
    except OSError as error:
        raise InputError(f"cannot read your code: {error}") from None
    return Code(folders, modules, trace.imported | files.keys(), trace.for_metrics)


def _trace(plugins: list[str], experiment: Experiment | None, data: Path | None) -> Trace:
    question = [plugins, experiment and _deciding_keys(experiment)]
    key = json.dumps([question, str(Path.cwd()), _python_path(), sys.executable])
    record = cache_folder() / "traces" / f"{hashlib.sha256(key.encode()).hexdigest()[:24]}.json"
    with suppress(OSError, ValueError):
        state, content = json.loads(record.read_bytes())
        trace = Trace.model_validate(content)
        if state == _state(plugins, trace):
            return trace
    trace = _tracer.ask(plugins, experiment, data)
    if not trace.error:  # A failure is not kept, since its cause may lie outside the user's files.
        with suppress(OSError):
            content = [_state(plugins, trace), trace.model_dump(mode="json")]
            write_atomically(record, json.dumps(content), mode=0o600)
    return trace


def _deciding_keys(experiment: Experiment) -> list[Any]:
    """Returns what may change a trace beside its plug-ins: which of them are metrics, and text among the options.

    Such text may name a module. If another key decides an import, that is noticed when a worker imports it.
    """
    train = experiment.train
    sections = (experiment.model, experiment.algorithm, train.loss, train.optimizer)
    options = [option for section in sections for option in (section.options or {}).values()]
    return [train.metrics, [option for option in options if not isinstance(option, int | float)]]


def _state(plugins: list[str], trace: Trace) -> str:
    """Returns a hash of the traced files, of the names of the modules beside them, and of our own source."""
    digest = hashlib.sha256(source_digest().encode())
    for file in sorted(trace.files.values()):
        digest.update(hashlib.sha256(Source.read(file).text).digest())
    for folder in sorted({*plugin_folders(plugins), *(file.parent for file in trace.files.values())}):
        digest.update(b"".join(map(bytes, sorted([*folder.glob("*.py"), *folder.glob("*/__init__.py")]))))
    return digest.hexdigest()


def _python_path() -> list[str]:
    entries = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    return [str(Path(entry).absolute()) for entry in entries if entry]


class _Tracer:
    """Sends requests to the tracing process. It starts that process when needed, and ends it when it is idle."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._path: list[str] = []
        self._lock = threading.RLock()
        self._timer = threading.Timer(0, self.close)

    def ask(self, plugins: list[str], experiment: Experiment | None, data: Path | None) -> Trace:
        with self._lock, tempfile.TemporaryDirectory() as folder:
            self._timer.cancel()
            out = Path(folder, "trace.json")
            request = Request(
                plugins=plugins,
                experiment=experiment,
                data=data,
                out=out,
                cwd=Path.cwd(),
                environment=os.environ | _ONE_THREAD,
            )
            process = self._started()
            assert process.stdin and process.stdout
            try:
                process.stdin.write(request.model_dump_json().encode() + b"\n")
                process.stdout.readline()
            except BaseException:
                self.close()
                raise
            self._timer = threading.Timer(IDLE_SECONDS, self.close)
            self._timer.daemon = True
            self._timer.start()
            if not out.exists():
                return Trace(error=f"loading {', '.join(plugins)} ended the process")
            return Trace.model_validate_json(out.read_bytes())

    def _started(self) -> subprocess.Popen[bytes]:
        if not self._process or self._process.poll() is not None or self._path != _python_path():
            self.close()
            self._path = _python_path()
            self._process = subprocess.Popen(
                [sys.executable, "-B", "-P", "-m", "gossiplab_node.worker.tracing"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                bufsize=0,
                env=os.environ | _ONE_THREAD,
                start_new_session=True,
            )
        return self._process

    def close(self) -> None:
        """Kills the tracing process and all that the user's code has started from it."""
        with self._lock:
            if self._process:
                with self._process, suppress(ProcessLookupError, PermissionError):
                    os.killpg(self._process.pid, signal.SIGKILL)
            self._process = None


_tracer = _Tracer()
atexit.register(_tracer.close)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_tracer.__init__)  # type: ignore[misc]
