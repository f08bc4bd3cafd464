"""A private certificate authority, and the folders of certificates that `--tls` takes."""

import datetime
import ipaddress
import os
import socket
import ssl
from collections.abc import Iterable
from pathlib import Path

import grpc
import psutil
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from facequorum.common.errors import Code

from ..errors import ServiceError

LIFE = datetime.timedelta(days=3650)
AUTHORITY = "FaceQuorum authority"
_PEM = serialization.Encoding.PEM
_SIGNS_CERTIFICATES = x509.KeyUsage(False, False, False, False, False, True, True, False, False)
"""Strict verification, the default from Python 3.13, refuses an authority that lacks this extension."""


def make_certificates(folder: Path, hosts: Iterable[str], devices: Iterable[str]) -> list[str]:
    """Keeps the authority and earlier hosts, so devices stay valid. Gives the names by which the server is known."""
    devices = list(devices)
    if bad := next((d for d in devices if not (d.replace("-", "").replace("_", "").isalnum() and len(d) <= 64)), None):
        raise ServiceError(
            Code.INVALID_REQUEST, f"A device's name is a folder's too: use letters, digits, - and _, not {bad!r}."
        )
    if (folder / "server.pem").exists() and not (folder / "ca.key").exists():
        raise ServiceError(
            Code.INVALID_REQUEST, f"{folder} has a certificate from another authority: choose an empty folder."
        )
    names = dict.fromkeys(map(alternative_name, [*hosts, *own_names()]))
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not (folder / "ca.key").exists():
        issue(folder, "ca", AUTHORITY, None, x509.BasicConstraints(ca=True, path_length=0))
    if (folder / "server.pem").exists():
        earlier = read_certificate(folder / "server.pem")
        names |= dict.fromkeys(earlier.extensions.get_extension_for_class(x509.SubjectAlternativeName).value)
    as_server, as_client = (
        x509.ExtendedKeyUsage([use]) for use in (ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH)
    )
    issue(folder, "server", "FaceQuorum server", folder, as_server, x509.SubjectAlternativeName(list(names)))
    issue(folder, "client", "FaceQuorum operator", folder, as_client)
    for device in devices:
        (own := folder / "devices" / device).mkdir(mode=0o700, parents=True, exist_ok=True)
        issue(own, "client", device.encode()[:64].decode(errors="ignore"), folder, as_client)
        (own / "ca.pem").write_bytes((folder / "ca.pem").read_bytes())
    return [str(name.value) for name in names]


def server_credentials(folder: Path, mutual: bool) -> grpc.ServerCredentials:
    try:
        key, chain = ((folder / name).read_bytes() for name in ("server.key", "server.pem"))
        # gRPC would say only that it cannot bind.
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(folder / "server.pem", folder / "server.key", "")
        return grpc.ssl_server_credentials([(key, chain)], (folder / "ca.pem").read_bytes() if mutual else None, mutual)
    except OSError as error:
        raise ServiceError(Code.INVALID_REQUEST, f"Cannot use the certificates in {folder}: {error}") from error


def names_in(certificate: Path) -> list[str]:
    found = (each.value for each in read_certificate(certificate).extensions)
    return [str(name.value).lower() for each in found if isinstance(each, x509.SubjectAlternativeName) for name in each]


def own_names() -> list[str]:
    host = socket.gethostname().lower()
    cards = psutil.net_if_addrs().values()
    addresses = [address.address for card in cards for address in card if address.family == socket.AF_INET]
    return [host, f"{host.partition('.')[0]}.local", "localhost", *addresses, "127.0.0.1", "::1"]


def alternative_name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        if not (host.isascii() and all(part.replace("-", "").replace("_", "").isalnum() for part in host.split("."))):
            raise ServiceError(
                Code.INVALID_REQUEST, f"{host!r} is not a host name or an address. Give it without a port."
            ) from None
        return x509.DNSName(host)


def read_certificate(certificate: Path) -> x509.Certificate:
    return x509.load_pem_x509_certificate(certificate.read_bytes())


def common_name(text: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, text)])


def issue(
    folder: Path,
    stem: str,
    subject: str,
    authority: Path | None,
    *extensions: x509.ExtensionType,
    life: datetime.timedelta = LIFE,
) -> None:
    key = ec.generate_private_key(ec.SECP256R1())
    signer = serialization.load_pem_private_key((authority / "ca.key").read_bytes(), None) if authority else key
    assert isinstance(signer, ec.EllipticCurvePrivateKey)
    now = datetime.datetime.now(datetime.UTC)
    builder = x509.CertificateBuilder(
        issuer_name=read_certificate(authority / "ca.pem").subject if authority else common_name(subject),
        subject_name=common_name(subject),
        public_key=key.public_key(),
        serial_number=x509.random_serial_number(),
        not_valid_before=now - datetime.timedelta(days=1),  # a Pi's clock may lag
        not_valid_after=now + life,
    )
    if not authority:
        extensions += (_SIGNS_CERTIFICATES,)
    own_id = x509.SubjectKeyIdentifier.from_public_key(key.public_key())
    for extension in (*extensions, own_id, x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key())):
        critical = isinstance(extension, x509.BasicConstraints | x509.NameConstraints | x509.KeyUsage)
        builder = builder.add_extension(extension, critical)
    (folder / f"{stem}.pem").write_bytes(builder.sign(signer, hashes.SHA256()).public_bytes(_PEM))
    with open(folder / f"{stem}.key", "wb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
        file.write(key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()))
