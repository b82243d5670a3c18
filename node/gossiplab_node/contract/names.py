"""What a run's parties are called: in certificates, as hosts, and in file names."""

STORE = "store"
AUTHORITY = "ca.pem"


def worker_name(worker: int) -> str:
    return f"worker-{worker}"


def key_files(name: str) -> tuple[str, str, str]:
    """All that a party needs for mutual TLS: the authority's certificate, its own key, and its own certificate."""
    return AUTHORITY, f"{name}.key", f"{name}.pem"
