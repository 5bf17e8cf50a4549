"""Makes the webhooks' certificate, and has the API server trust it. A one-shot Job runs this, under its own account."""

import asyncio
import base64
import contextlib
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from lastcall.kube.client import ApiError, Client
from lastcall.kube.routes import Route

_LIFETIME = timedelta(days=3650)
_RENEWED_WITH = timedelta(days=730)
_BACKDATED_BY = timedelta(days=1)
_TRIES = 120
_RETRY_PERIOD = 0.5
_PEM = serialization.Encoding.PEM


@dataclass(frozen=True)
class Target:
    secret: Route
    host: str
    configurations: list[Route]


async def provide(client: Client, target: Target) -> bool:
    """True if a new certificate was made. What it needs is created beside the Job, and so may not exist just yet."""
    for _ in range(_TRIES - 1):
        try:
            return await _provide(client, target)
        except ApiError as error:
            if not (error.transient or error.status in (403, 404, 409)):
                raise
        await asyncio.sleep(_RETRY_PERIOD)
    return await _provide(client, target)


async def _provide(client: Client, target: Target) -> bool:
    """The Secret is written last. The controller's pods wait for it, so they never act before the gate is trusted."""
    secret, now = await client.call("get", target.secret), datetime.now(UTC)
    data = {key: base64.b64decode(value) for key, value in (secret.get("data") or {}).items()}
    is_new = not (data.keys() >= {"tls.key", "ca.crt"} and _serves(data.get("tls.crt", b""), target.host, now))
    if is_new:
        certificate, key = _self_signed(target.host, now)
        # Running replicas serve the old one until the kubelet has updated their volume.
        old = data.get("tls.crt", b"")
        data = {"tls.crt": certificate, "tls.key": key, "ca.crt": certificate + (old if _parse(old) else b"")}
    encoded = {key: base64.b64encode(value).decode() for key, value in data.items()}

    for route in target.configurations:
        webhooks = (await client.call("get", route)).get("webhooks") or []
        trusting = [{"name": it["name"], "clientConfig": {"caBundle": encoded["ca.crt"]}} for it in webhooks]
        await client.fetch("patch", route, {"webhooks": trusting})
    if is_new:
        version = {"resourceVersion": secret["metadata"]["resourceVersion"]}
        await client.fetch("patch", target.secret, {"metadata": version, "data": encoded})
    return is_new


def _parse(pem: bytes) -> x509.Certificate | None:
    with contextlib.suppress(ValueError):
        return x509.load_pem_x509_certificate(pem)
    return None


def _serves(pem: bytes, host: str, now: datetime) -> bool:
    certificate = _parse(pem)
    if certificate is None or certificate.not_valid_after_utc < now + _RENEWED_WITH:
        return False
    names = (it.value for it in certificate.extensions if isinstance(it.value, x509.SubjectAlternativeName))
    return any(host in it.get_values_for_type(x509.DNSName) for it in names)


def _self_signed(host: str, now: datetime) -> tuple[bytes, bytes]:
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, f"lastcall {now:%Y-%m-%dT%H:%M:%SZ}")])
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number())
        .not_valid_before(now - _BACKDATED_BY)
        .not_valid_after(now + _LIFETIME)
        .add_extension(x509.SubjectAlternativeName([x509.DNSName(host)]), critical=False)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .sign(key, hashes.SHA256())
    )
    private = key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return certificate.public_bytes(_PEM), private
