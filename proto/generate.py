"""Generates the Python classes of node.proto into the given folder (by default, the node package)."""

import sys
from pathlib import Path

from grpc_tools import protoc

PROTO = Path(__file__).resolve().parent
out = sys.argv[1] if len(sys.argv) > 1 else PROTO.parent / "node/gossiplab_node/transport"
sys.exit(protoc.main(["protoc", f"-I{PROTO}", f"--python_out={out}", f"--pyi_out={out}", "node.proto"]))
