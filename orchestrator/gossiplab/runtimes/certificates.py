"""Makes one run's certificates. The authority's key is never stored, so no more can be made afterwards."""

import datetime
from collections.abc import Iterable
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from gossiplab_node.contract.names import AUTHORITY, key_files, worker_name

PEM = serialization.Encoding.PEM


def write_certificates(folder: Path, workers: int) -> None:
    """Writes ca.pem, and each worker's worker-i.pem and worker-i.key. The folder should be private."""
    for name, content in make_certificates(map(worker_name, range(workers))).items():
        (folder / name).touch(mode=0o600 if name.endswith(".key") else 0o666)
        (folder / name).write_bytes(content)


def make_certificates(names: Iterable[str]) -> dict[str, bytes]:
    """Returns the content of all those parties' `key_files`, by the files' names."""
    authority = ec.generate_private_key(ec.SECP256R1())
    issuer = f"gossiplab run {x509.random_serial_number():x}"
    now = datetime.datetime.now(datetime.UTC)

    def certify(name: str, key: ec.EllipticCurvePrivateKey, extension: x509.ExtensionType) -> bytes:
        builder = x509.CertificateBuilder(
            issuer_name=x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, issuer)]),
            subject_name=x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)]),
            public_key=key.public_key(),
            serial_number=x509.random_serial_number(),
            not_valid_before=now - datetime.timedelta(days=1),  # a cluster's clocks may lag
            not_valid_after=now + datetime.timedelta(days=365),
        )
        return (
            builder.add_extension(extension, critical=True).sign(authority, hashes.SHA256()).public_bytes(PEM)
        )

    files = {AUTHORITY: certify(issuer, authority, x509.BasicConstraints(ca=True, path_length=0))}
    for name in names:
        key = ec.generate_private_key(ec.SECP256R1())
        _, key_file, certificate = key_files(name)
        files[certificate] = certify(name, key, x509.SubjectAlternativeName([x509.DNSName(name)]))
        files[key_file] = key.private_bytes(
            PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )
    return files
