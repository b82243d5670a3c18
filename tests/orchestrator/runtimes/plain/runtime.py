import subprocess
import sys
import tempfile
from pathlib import Path

from gossiplab.runtimes.runtime import Exit, Runtime, Workers


class Children(Workers):
    def __init__(self, runtime, job):
        super().__init__(runtime, job)
        self.children, self.sockets = [], tempfile.TemporaryDirectory(dir="/tmp")

    def start(self):
        plan_file, indices = self.job.folder.plan, range(self.job.workers)
        plan = self.job.plan(self.runtime.name, (f"unix:{self.sockets.name}/{index}" for index in indices))
        plan_file.write_text(plan.model_dump_json())
        for index in indices:
            self.children.append(
                subprocess.Popen([sys.executable, "-m", "gossiplab_node", plan_file, str(index)])
            )
            with Path(self.runtime.options.launch_log).open("a") as log:
                print(self.job.folder.path, file=log)

    def exits(self):
        statuses = enumerate(child.poll() for child in self.children)
        return {index: Exit(status) for index, status in statuses if status is not None}

    def stop(self):
        for child in self.children:
            child.kill()
            child.wait()
        self.sockets.cleanup()


class Plain(Runtime):
    name, workers = "plain", Children
    options_key = "plain"
