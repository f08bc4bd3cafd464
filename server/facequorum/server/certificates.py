"""A private certificate authority, and the folders that `--tls` takes; and another, which phones can trust."""

import datetime
import ipaddress
import logging
import os
import socket
import ssl
from collections.abc import Iterable, Sequence
from pathlib import Path

import grpc
import psutil
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from .errors import Refusal

log = logging.getLogger(__name__)

LIFE = datetime.timedelta(days=3650)
WEB_LIFE = datetime.timedelta(days=90)
"""Apple's devices refuse a server's certificate of over 825 days, whoever signed it."""
_HOME_DOMAINS = ("localhost", "local", "home.arpa", "internal", "lan")
_HOME_NETWORKS = ("192.168.0.0/16", "10.0.0.0/8", "172.16.0.0/12", "100.64.0.0/10", "127.0.0.0/8", "::1/128")
_SIGNS_CERTIFICATES = x509.KeyUsage(False, False, False, False, False, True, True, False, False)
_AUTHORITY = "FaceQuorum authority"
_PEM = serialization.Encoding.PEM


def make_certificates(folder: Path, hosts: Iterable[str], devices: Iterable[str]) -> list[str]:
    """Keeps the authority and earlier hosts, so devices stay valid. Gives the names by which the server is known."""
    devices = list(devices)
    if bad := next((d for d in devices if not (d.replace("-", "").replace("_", "").isalnum() and len(d) <= 64)), None):
        raise Refusal(
            "INVALID_REQUEST", f"A device's name is a folder's too: use letters, digits, - and _, not {bad!r}."
        )
    if (folder / "server.pem").exists() and not (folder / "ca.key").exists():
        raise Refusal("INVALID_REQUEST", f"{folder} has a certificate from another authority: choose an empty folder.")
    names = dict.fromkeys(map(alternative_name, [*hosts, *own_names()]))
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not (folder / "ca.key").exists():
        issue(folder, "ca", _AUTHORITY, None, x509.BasicConstraints(ca=True, path_length=0))
    if (folder / "server.pem").exists():
        earlier = _read(folder / "server.pem")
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
        raise Refusal("INVALID_REQUEST", f"Cannot use the certificates in {folder}: {error}") from error


class HomeAuthority:
    """The console's own authority, for a phone to trust.

    A phone would believe it about any site, so it is limited to a home network's names and addresses, and to `hosts`.
    """

    def __init__(self, folder: Path, hosts: Sequence[str]) -> None:
        self._folder, self._hosts = folder, hosts
        self._issued: tuple[list[str], datetime.date] = [], datetime.date.min
        self.certificate = folder / "ca.pem"
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not (folder / "ca.key").exists():
            self._found()
        elif not all(map(self._permits, hosts)):
            log.warning("The console has a new authority, for its new host. Phones must trust it again.")
            self._found()
        self.fingerprint = _read(self.certificate).fingerprint(hashes.SHA256()).hex()

    @staticmethod
    def should_replace(tls: Path) -> bool:
        """Whether the folder is from `make_certificates`, whose certificates last too long for a phone."""
        return _read(tls / "server.pem").issuer == _name(_AUTHORITY)

    def names(self) -> list[str]:
        """Those that a phone is likeliest to reach come first. One name beyond the limits would spoil them all."""
        own = sorted(own_names(), key=lambda name: (not name.startswith("192.168."), not name[0].isdigit()))
        return [name for name in dict.fromkeys([*self._hosts, *own]) if self._permits(name)]

    def is_stale(self) -> bool:
        names, day = self._issued
        return names != self.names() or datetime.date.today() - day > WEB_LIFE / 3

    def reissue(self) -> tuple[Path, Path]:
        """A new certificate for the server, and its key."""
        names = self.names()
        alternatives = x509.SubjectAlternativeName(map(alternative_name, names))
        as_server = x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH])
        issue(self._folder, "server", "FaceQuorum console", self._folder, as_server, alternatives, life=WEB_LIFE)
        self._issued = names, datetime.date.today()
        return self._folder / "server.pem", self._folder / "server.key"

    def _found(self) -> None:
        permitted = [
            x509.IPAddress(ipaddress.ip_network(name.value)) if isinstance(name, x509.IPAddress) else name
            for name in map(alternative_name, [*_HOME_DOMAINS, *self._hosts])
        ] + [x509.IPAddress(ipaddress.ip_network(network)) for network in _HOME_NETWORKS]
        limits = x509.BasicConstraints(ca=True, path_length=0), x509.NameConstraints(permitted, None)
        issue(self._folder, "ca", f"FaceQuorum console {os.urandom(3).hex()}", None, *limits, _SIGNS_CERTIFICATES)

    def _permits(self, host: str) -> bool:
        limits = _read(self.certificate).extensions.get_extension_for_class(x509.NameConstraints).value
        permitted = [limit.value for limit in limits.permitted_subtrees or ()]
        try:
            address = ipaddress.ip_address(host)
        except ValueError:
            return host.isascii() and any(f".{host}".endswith(f".{each}") for each in permitted)
        return any(address in each for each in permitted if not isinstance(each, str))


def names_in(certificate: Path) -> list[str]:
    found = (each.value for each in _read(certificate).extensions)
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
            raise Refusal(
                "INVALID_REQUEST", f"{host!r} is not a host name or an address. Give it without a port."
            ) from None
        return x509.DNSName(host)


def _read(certificate: Path) -> x509.Certificate:
    return x509.load_pem_x509_certificate(certificate.read_bytes())


def _name(text: str) -> x509.Name:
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
        issuer_name=_read(authority / "ca.pem").subject if authority else _name(subject),
        subject_name=_name(subject),
        public_key=key.public_key(),
        serial_number=x509.random_serial_number(),
        not_valid_before=now - datetime.timedelta(days=1),  # a Pi's clock may lag
        not_valid_after=now + life,
    )
    own_id = x509.SubjectKeyIdentifier.from_public_key(key.public_key())
    for extension in (*extensions, own_id, x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key())):
        critical = isinstance(extension, x509.BasicConstraints | x509.NameConstraints | x509.KeyUsage)
        builder = builder.add_extension(extension, critical)
    (folder / f"{stem}.pem").write_bytes(builder.sign(signer, hashes.SHA256()).public_bytes(_PEM))
    with open(folder / f"{stem}.key", "wb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
        file.write(key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()))
