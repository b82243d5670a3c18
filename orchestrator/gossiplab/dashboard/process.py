"""The stack without Docker: the `prometheus` program, detached, on a free port of 127.0.0.1."""

import os
import shutil
import subprocess
import time
from contextlib import suppress

import psutil

from gossiplab.dashboard.stack import Record, Stack, State, wait_until_ready
from gossiplab_node.errors import RunError


class ProcessStack(Stack):
    def start(self) -> Record:
        if not shutil.which("prometheus"):
            raise RunError("install Prometheus, or Docker, to get one")
        state = self.state
        log = state.path / "prometheus.log"
        with log.open("wb") as output:
            process = subprocess.Popen(
                [
                    "prometheus",
                    _config_flag(state),
                    "--web.listen-address=127.0.0.1:0",
                    f"--web.user-assets={state.served}",
                    f"--storage.tsdb.path={state.path / 'data'}",
                    "--storage.tsdb.retention.size=2GB",
                ],
                cwd=state.path,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )

        def port() -> int | None:
            if process.poll() is not None:
                last_lines = "\n".join(log.read_text(errors="replace").splitlines()[-3:])
                raise RunError(f"Prometheus ended with status {process.returncode}: {last_lines}")
            return _listening_port(process.pid)

        address = f"127.0.0.1:{wait_until_ready(port)}"
        process.returncode = 0  # it is meant to outlive us, which Popen would otherwise warn of
        return Record(handle=str(process.pid), prometheus=f"http://{address}", own_address=address)

    def runs(self, record: Record) -> bool:
        return _is_ours(int(record.handle), self.state)

    def stop(self) -> None:
        for pid in psutil.pids():
            # Its samples are deleted next, so it need not save them.
            while _is_ours(pid, self.state):
                with suppress(psutil.NoSuchProcess):
                    psutil.Process(pid).kill()
                time.sleep(0.05)


def _config_flag(state: State) -> str:
    return f"--config.file={state.prometheus / 'prometheus.yml'}"


def _is_ours(pid: int, state: State) -> bool:
    """A process id proves nothing, since ids are reused. Ours runs as us, on this state folder's config."""
    try:
        process = psutil.Process(pid)
        return process.uids().real == os.getuid() and _config_flag(state) in process.cmdline()
    except psutil.Error:
        return False


def _listening_port(pid: int) -> int | None:
    with suppress(psutil.Error):
        for connection in psutil.Process(pid).net_connections("tcp4"):
            if connection.status == psutil.CONN_LISTEN and connection.laddr:
                return connection.laddr.port
    return None
