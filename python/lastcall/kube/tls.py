import functools
import ssl
import tempfile


def client_context(authority: bytes | None, key_pair: bytes | None = None, *, verifies: bool = True) -> ssl.SSLContext:
    """Trusts as Go does. With no `authority`, that is the machine's own. Raises OSError for what is not PEM."""
    context = ssl.create_default_context(cadata=authority.decode("ascii", "ignore") if authority else None)
    if not authority:
        import certifi  # A cluster nearly always has an authority of its own.

        context.load_verify_locations(certifi.where())  # Python on a Mac may know of none.
    # An intermediate is as good as a root, and older clusters' certificates lack extensions that Python asks for.
    context.verify_flags = context.verify_flags & ~ssl.VERIFY_X509_STRICT | ssl.VERIFY_X509_PARTIAL_CHAIN
    if not verifies:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    if key_pair:
        with tempfile.NamedTemporaryFile() as file:  # The ssl module takes a key from nothing but a file.
            file.write(key_pair)
            file.flush()
            context.load_cert_chain(file.name, password="")
    return context


pooled_context = functools.lru_cache(maxsize=4)(client_context)
"""Connections are pooled by their context, so a reload that changes nothing must not make a new one."""
