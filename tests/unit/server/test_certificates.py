"""The certificates from `facequorum certs`, as another program checks them."""

import subprocess

from facequorum.server.tls.authority import make_certificates


def test_they_pass_strict_verification(tmp_path, needs):
    needs("openssl")
    make_certificates(tmp_path, ["faces.example"], ["door"])
    leaves = ["server.pem", "client.pem", "devices/door/client.pem"]
    subprocess.run(["openssl", "verify", "-x509_strict", "-CAfile", "ca.pem", *leaves], cwd=tmp_path, check=True)
