import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import psutil

from gossiplab.dashboard import Dashboard, stop_dashboards
from gossiplab.dashboard.stack import State
from gossiplab.runtimes.runtime import DashboardKind
from gossiplab_node.contract.runfolder import RunFolder


def prometheus_process():
    return psutil.Process(int(State("local").read().handle))


def test_looking_for_no_stack_imports_and_writes_nothing(state_home):
    script = (
        "import sys; from gossiplab.dashboard import *;"
        "print(Dashboard.find('docker'), Dashboard.find('local'), stop_dashboards(),"
        "{'docker', 'psutil', 'filelock', 'torch'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "None None False set()\n"
    assert not state_home.exists()


def test_there_is_no_dashboard_without_the_program(tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("PATH", str(tmp_path))

    assert Dashboard.start(DashboardKind.PROCESS) is None
    assert "No dashboard: install Prometheus, or Docker" in caplog.text
    assert not stop_dashboards()


def test_a_prometheus_that_fails_is_explained_and_leaves_nothing(tmp_path, monkeypatch, caplog):
    (tmp_path / "prometheus").write_text("#!/bin/sh\necho no space left >&2\nexit 3\n")
    (tmp_path / "prometheus").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))

    assert Dashboard.start(DashboardKind.PROCESS) is None
    assert "status 3: no space left" in caplog.text
    assert not stop_dashboards()


def test_commands_given_at_once_share_one_private_detached_stack(program):
    with ThreadPoolExecutor() as pool:
        dashboards = list(pool.map(Dashboard.start, [DashboardKind.PROCESS] * 3))
    process = prometheus_process()

    assert sorted(dashboard.started_here for dashboard in dashboards) == [False, False, True]
    listening = [c.laddr for c in process.net_connections() if c.status == psutil.CONN_LISTEN]
    assert [f"http://{ip}:{port}" for ip, port in listening] == [
        Dashboard.find(DashboardKind.PROCESS).prometheus
    ]
    assert listening[0].ip == "127.0.0.1"
    assert os.getsid(process.pid) == process.pid
    assert State("local").path.parent.stat().st_mode & 0o077 == 0

    assert stop_dashboards()
    assert not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    assert not State("local").path.exists()


def test_two_users_stacks_do_not_touch(program, tmp_path, monkeypatch):
    first = Dashboard.start(DashboardKind.PROCESS)
    with monkeypatch.context() as other_user:
        other_user.setenv("XDG_STATE_HOME", str(tmp_path / "other"))
        second = Dashboard.start(DashboardKind.PROCESS)
        assert stop_dashboards()

    assert second.started_here
    assert Dashboard.find(DashboardKind.PROCESS).prometheus == first.prometheus != second.prometheus


def test_a_stack_that_only_other_folders_have_used_keeps_its_samples(program, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Dashboard.start(DashboardKind.PROCESS)

    assert not stop_dashboards(tmp_path / "elsewhere")
    assert prometheus_process().is_running()
    assert stop_dashboards(tmp_path)


def test_a_reused_process_id_is_neither_trusted_nor_ended(program):
    Dashboard.start(DashboardKind.PROCESS)
    prometheus_process().kill()
    state = State("local")
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as bystander:
        state.write(replace(state.read(), handle=str(bystander.pid)))

        assert Dashboard.find(DashboardKind.PROCESS) is None
        assert Dashboard.start(DashboardKind.PROCESS).started_here
        assert stop_dashboards()
        assert bystander.poll() is None


def test_a_run_outlives_its_dashboard(program, tmp_path, caplog):
    dashboard = Dashboard.start(DashboardKind.PROCESS)
    dashboard.stop()

    dashboard.watch("ring", {0: 1}, None)
    dashboard.release("ring", RunFolder(tmp_path), 1)

    assert "cannot show ring" in caplog.text
    assert not State("local").path.exists()
