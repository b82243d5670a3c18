"""Writes manifests, and a script that takes them through a run with kubectl alone."""

import os
import shlex
from pathlib import Path

import yaml

from gossiplab.runtimes.containers import PlainDumper
from gossiplab.runtimes.kubernetes import RenderOptions
from gossiplab.runtimes.kubernetes.manifests import HOME, Manifests
from gossiplab.runtimes.runtime import Job
from gossiplab_node.contract.names import STORE
from gossiplab_node.contract.store_layout import CHECKPOINTS, READY, RUN
from gossiplab_node.files import write_atomically

_SCRIPT = """\
#!/bin/sh
set -eu
cd "$(dirname "$0")"
k() {{ kubectl {namespace}"$@"; }}
k create --filename manifests.yaml
k wait job/{store} --for=jsonpath='{{.status.ready}}'=1 --timeout=15m

# The workers wait for their data. Links are followed, so nothing was copied to inputs/.
(cd inputs && find . -type l | tar -chf - -T -) | k exec -i job/{store} -- tar -xf - -C {home}
k exec job/{store} -- touch {home}/{ready}
until k get job/{name} --output=jsonpath='{{.status.conditions[*].type}}' | grep -qE 'Complete|Failed'; do
    k get job/{name} --no-headers
    sleep 5
done

k exec job/{store} -- sh -c 'cd {home}/{run} && tar -cf - *' | tar -xf - -C run --no-same-owner
k exec job/{store} -- sh -c 'rm -rf {home}/{run}/{checkpoints}/*'
k delete --filename manifests.yaml
grep -q '"status": "finished"' run/summary.json || {{
    echo "The run failed: see run/logs. 'gossiplab resume' goes on with it." >&2
    exit 1
}}
rm -rf run/{checkpoints}
"""


def render_manifests(job: Job, out: Path, options: RenderOptions) -> str:
    """Returns the command that starts them. They hold the run's keys, so only their owner may read them."""
    manifests = Manifests(job, options, checkpoints_id=os.urandom(8).hex())
    text = yaml.dump_all(manifests.objects(None), Dumper=PlainDumper, sort_keys=False)
    file = out / "manifests.yaml"
    file.touch(mode=0o600)
    file.write_text(text, encoding="utf-8")
    (out / "inputs").mkdir(mode=0o700)
    for name, path in manifests.uploads.items():
        link = out / "inputs" / name
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(path.resolve())
    script = _SCRIPT.format(
        namespace=f"--namespace {shlex.quote(options.namespace)} " if options.namespace else "",
        name=manifests.name,
        store=f"{manifests.name}-{STORE}",
        home=HOME,
        ready=READY,
        run=RUN,
        checkpoints=CHECKPOINTS,
    )
    write_atomically(out / "start.sh", script, mode=0o755)
    return "./start.sh"
