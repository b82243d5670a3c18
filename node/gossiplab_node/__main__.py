"""`python -m gossiplab_node PLAN_FILE INDEX` is a worker. Without arguments, it is the fork server."""

import gc
import os
import sys
from pathlib import Path

# Before numpy and torch start their thread pools: a result must not depend on how many cores there are.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")
os.environ.setdefault("GRPC_VERBOSITY", "ERROR")
# gRPC would otherwise run its own handlers around a fork by the user's code, such as a DataLoader's, and abort.
os.environ["GRPC_ENABLE_FORK_SUPPORT"] = "0"
gc.disable()  # importing torch makes a million objects, and no garbage

from gossiplab_node.hardware import share_one_heap
from gossiplab_node.worker import forkserver, process

share_one_heap()
if len(sys.argv) == 1:
    forkserver.serve()
gc.freeze()
gc.enable()
process.main(Path(sys.argv[1]), int(sys.argv[2]))
