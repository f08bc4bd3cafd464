"""Which certificates a TLS client accepts."""

import ssl
from pathlib import Path


def client_context(trusted: str | Path | None = None) -> ssl.SSLContext:
    """A context that trusts the certificates in a PEM file, or else the system's authorities.

    Python 3.13 changed two default flags. Both are set here, so that every Python accepts the same certificates. The
    file may hold a server's own certificate in place of its authority's. An authority may lack the extensions that
    RFC 5280 asks for, as one made with `openssl req` does. Raises `ValueError` if the file cannot be used.
    """
    try:
        context = ssl.create_default_context(cafile=trusted or None)
    except OSError as error:
        raise ValueError(f"Cannot read {trusted} as a PEM certificate: {error.strerror}.") from None
    context.verify_flags = context.verify_flags & ~ssl.VERIFY_X509_STRICT | ssl.VERIFY_X509_PARTIAL_CHAIN
    return context
