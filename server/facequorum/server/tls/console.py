"""The console's own certificate authority, which a phone can be told to trust."""

import datetime
import ipaddress
import logging
import os
from collections.abc import Sequence
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.x509.oid import ExtendedKeyUsageOID

from .authority import AUTHORITY, alternative_name, common_name, issue, own_names, read_certificate

log = logging.getLogger(__name__)
WEB_LIFE = datetime.timedelta(days=90)
"""Apple's devices refuse a server's certificate of over 825 days, whoever signed it."""
_HOME_DOMAINS = ("localhost", "local", "home.arpa", "internal", "lan")
_HOME_NETWORKS = ("192.168.0.0/16", "10.0.0.0/8", "172.16.0.0/12", "100.64.0.0/10", "127.0.0.0/8", "::1/128")


class HomeAuthority:
    """The console's own authority, for a phone to trust.

    A phone would accept its certificates for any site, so name constraints limit it to a home network and `hosts`.
    """

    def __init__(self, folder: Path, hosts: Sequence[str]) -> None:
        self._folder, self._hosts = folder, hosts
        self._issued: tuple[list[str], datetime.date] = [], datetime.date.min
        self.certificate = folder / "ca.pem"
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not (folder / "ca.key").exists():
            self._create()
        elif not all(map(self._permits, hosts)):
            log.warning("The console has a new authority, for its new host. Phones must trust it again.")
            self._create()
        self.fingerprint = read_certificate(self.certificate).fingerprint(hashes.SHA256()).hex()

    @staticmethod
    def should_replace(tls: Path) -> bool:
        """Whether the folder is from `make_certificates`, whose certificates last too long for a phone."""
        return read_certificate(tls / "server.pem").issuer == common_name(AUTHORITY)

    def names(self) -> list[str]:
        """The server's names, likeliest first. Any outside the name constraints would invalidate the certificate."""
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

    def _create(self) -> None:
        permitted = [
            x509.IPAddress(ipaddress.ip_network(name.value)) if isinstance(name, x509.IPAddress) else name
            for name in map(alternative_name, [*_HOME_DOMAINS, *self._hosts])
        ] + [x509.IPAddress(ipaddress.ip_network(network)) for network in _HOME_NETWORKS]
        limits = x509.BasicConstraints(ca=True, path_length=0), x509.NameConstraints(permitted, None)
        issue(self._folder, "ca", f"FaceQuorum console {os.urandom(3).hex()}", None, *limits)

    def _permits(self, host: str) -> bool:
        limits = read_certificate(self.certificate).extensions.get_extension_for_class(x509.NameConstraints).value
        permitted = [limit.value for limit in limits.permitted_subtrees or ()]
        try:
            address = ipaddress.ip_address(host)
        except ValueError:
            return host.isascii() and any(f".{host}".endswith(f".{each}") for each in permitted)
        return any(address in each for each in permitted if not isinstance(each, str))
