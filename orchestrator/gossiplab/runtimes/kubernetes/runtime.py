"""Connects to the cluster, renders manifests for kubectl alone, and removes what killed commands left."""

import json
import os
import shlex
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

import yaml

from gossiplab.runtimes.containers import PlainDumper
from gossiplab.runtimes.kubernetes import Options, RenderOptions
from gossiplab.runtimes.kubernetes.manifests import HOME, Manifests
from gossiplab.runtimes.kubernetes.pods import OPTIONS_KEY, Pods, note_file, remove_attempt
from gossiplab.runtimes.runtime import Job, Leftover, Runtime
from gossiplab_node.contract.names import STORE
from gossiplab_node.contract.runfolder import RunFolder
from gossiplab_node.contract.store_layout import CHECKPOINTS, READY, RUN
from gossiplab_node.errors import InputError, RunError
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


class KubernetesRuntime(Runtime):
    name, workers = "kubernetes", Pods
    dashboard = None
    why_no_dashboard = "the pods are annotated for the cluster's own Prometheus"
    options_key = OPTIONS_KEY

    def __init__(self, options: Options, notify: Callable[[str], object]) -> None:
        options.require_image()
        from gossiplab.runtimes.kubernetes.api import Api  # `render` and `down` work without the client

        self.api = Api(options.namespace)
        self.api.require_rights()
        super().__init__(replace(options, namespace=self.api.namespace), notify)

    def capacity(self) -> None:
        return None

    def close(self) -> None:
        self.api.close()

    @staticmethod
    def render(job: Job, out: Path, options: RenderOptions) -> str:
        """The manifests hold the run's keys, so only their owner may read them."""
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

    @staticmethod
    def find_leftovers() -> Iterator[Leftover]:
        """It does not matter where their commands were started: the pods would soon go anyway."""
        for path in sorted(note_file("").parent.glob("*.json")):
            note = json.loads(path.read_bytes())
            folder = Path(note["folder"])
            yield Leftover("pods", folder, None, partial(_remove_noted, path.stem, folder, note["api"]))

    @staticmethod
    def hand_over(folder: RunFolder, successor: Runtime) -> None:
        """A run that left its checkpoints on a claim would start from step 0 anywhere else."""
        claim = folder.read_summary().get(OPTIONS_KEY, {}).get("claim")
        keeps_claim = isinstance(successor.options, Options) and successor.options.claim == claim
        saved = [path.parent for path in folder.checkpoints.glob("*/manifest.json")]
        only_manifests = saved and not any(any(checkpoint.glob("*.safetensors")) for checkpoint in saved)
        if claim and not keeps_claim and only_manifests and not folder.is_trained():
            raise InputError(
                f"the run's checkpoints are on the volume claim `{claim}`. Go on with --runtime kubernetes "
                f"--claim {claim}, or delete {folder.checkpoints} to start from step 0"
            )
        for attempt in KubernetesRuntime.find_leftovers():
            if attempt.folder == folder.path:
                attempt.remove()


def _remove_noted(name: str, folder: Path, whereabouts: dict[str, str]) -> None:
    """A failure is reported only once, since that cluster may be gone for good."""
    from gossiplab.runtimes.kubernetes.api import Api

    try:
        with closing(Api(**whereabouts)) as api:
            remove_attempt(api, name)
    except RunError as error:
        note_file(name).unlink(missing_ok=True)
        kubectl = "kubectl --context {context} --namespace {namespace}".format(**whereabouts)
        raise RunError(
            f"{error}\nIf pods of {folder} are left: {kubectl} delete job {name}-{STORE}"
        ) from None
