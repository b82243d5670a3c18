"""Writes the Python classes of node.proto into the node package. With --check, only compares them."""

import sys
import tempfile
from pathlib import Path

from grpc_tools import protoc

PROTO = Path(__file__).resolve().parent
PACKAGE = PROTO.parent / "node/gossiplab_node/transport"

with tempfile.TemporaryDirectory() as out:
    if protoc.main(["protoc", f"-I{PROTO}", f"--python_out={out}", f"--pyi_out={out}", "node.proto"]):
        sys.exit(1)
    for generated in Path(out).iterdir():
        if "--check" not in sys.argv:
            (PACKAGE / generated.name).write_bytes(generated.read_bytes())
        elif (PACKAGE / generated.name).read_bytes() != generated.read_bytes():
            sys.exit(f"{generated.name} does not match node.proto: run `make proto`")
