import stat

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.serialization import load_pem_private_key

from gossiplab.runtimes.certificates import write_certificates


def read(path):
    return x509.load_pem_x509_certificate(path.read_bytes())


def test_each_worker_gets_a_private_key_in_its_own_name_and_the_authoritys_is_not_kept(tmp_path):
    write_certificates(tmp_path, 2)
    assert {path.name for path in tmp_path.iterdir() if b"PRIVATE" in path.read_bytes()} == {
        "worker-0.key",
        "worker-1.key",
    }
    for name in ("worker-0", "worker-1"):
        certificate, key = read(tmp_path / f"{name}.pem"), tmp_path / f"{name}.key"
        certificate.verify_directly_issued_by(read(tmp_path / "ca.pem"))
        [extension] = certificate.extensions  # and so no right to sign others
        assert extension.value.get_values_for_type(x509.DNSName) == [name]
        assert load_pem_private_key(key.read_bytes(), None).public_key() == certificate.public_key()
        assert stat.S_IMODE(key.stat().st_mode) == 0o600


def test_two_runs_share_no_authority(tmp_path):
    for run in "ab":
        (tmp_path / run).mkdir()
        write_certificates(tmp_path / run, 1)
    with pytest.raises(ValueError, match="does not match"):
        read(tmp_path / "a" / "worker-0.pem").verify_directly_issued_by(read(tmp_path / "b" / "ca.pem"))
