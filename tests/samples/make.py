"""Makes the stored samples of format 1, which every later version must open and resume.

    python tests/samples/make.py

Once a format is released its samples never change. A new format gets samples of its own.
"""

import shutil
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

from gossiplab.configfile import load_experiment
from gossiplab.runs.display import Display
from gossiplab.runs.folder import create_run, prepare
from gossiplab.runs.placement import Placement
from gossiplab.sweeps.folder import SweepFolder
from gossiplab_node.contract.runfolder import FORMAT

CONFIG = {
    "nodes": 2,
    "model": "softmax",
    "data": {"name": "digits", "partition": "sorted"},
    "train": {"steps": 30, "eval_every": 10, "lr": 0.05, "momentum": 0.9, "device": "cpu"},
    # No sign and no top-k, so that another CPU's last bits stay in the last bits.
    "algorithm": {"name": "sparq", "local_steps": 2, "compressor": "identity", "consensus_step": 0.5},
    "checkpoint": {"every": 20},
    # Time to interrupt it.
    "faults": [{"name": "straggle", "node": 0, "start": 20, "end": 21, "delay": "500ms"}],
}


def interrupt(folder, cancel):
    while not (folder.checkpoint(20) / "manifest.json").exists():
        time.sleep(0.005)
    cancel.set()


def main():
    home = Path(__file__).parent / f"format-{FORMAT}"
    shutil.rmtree(home, ignore_errors=True)
    experiment = load_experiment(CONFIG).experiment
    with Placement("local").session(print) as session:
        for status in ("finished", "interrupted"):
            folder, cancel = create_run(experiment, home / status), threading.Event()
            if status == "interrupted":
                threading.Thread(target=interrupt, args=[folder, cancel], daemon=True).start()
            with suppress(KeyboardInterrupt):
                session.run(experiment, prepare(experiment), folder, 2, Display(quiet=True), cancel)
            assert folder.read_summary()["status"] == status
            (folder.path / ".lock").unlink(missing_ok=True)
            folder.path.chmod(0o755)
    points = [{"folder": status, "keys": {"label": status}} for status in ("finished", "interrupted")]
    SweepFolder(home).update(name="samples", points=points)
    prune = [sys.executable, "-m", "gossiplab", "prune", home / "finished/models/node-0.safetensors"]
    for name, options in {"lossless": [], "int8": ["--int8"]}.items():
        out = home / f"gup-50-{name}.compact"
        subprocess.run([*prune, "--strategy", "gup", "--percent", "50", "--out", out, *options], check=True)


if __name__ == "__main__":
    main()
