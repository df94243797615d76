"""Certificates, nkeys and NATS JWTs."""

import base64
import binascii
import datetime
import ipaddress
import json
import time

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519


class Authority:
    def __init__(self, host, name="authority"):
        self.host, self.name, self.key = host, name, ec.generate_private_key(ec.SECP256R1())
        self.file = self._sign(name, self.key, x509.BasicConstraints(ca=True, path_length=None))

    def issue(self, name, address="127.0.0.1"):
        """Gives the files of a certificate and of its key."""
        key = ec.generate_private_key(ec.SECP256R1())
        names = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address(address))])
        pem = key.private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )
        return self._sign(name, key, names), self.host.write(f"{name}.key", pem.decode())

    def _sign(self, name, key, extension):
        now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
        certificate = (
            x509.CertificateBuilder()
            .subject_name(x509.Name.from_rfc4514_string(f"CN={name}"))
            .issuer_name(x509.Name.from_rfc4514_string(f"CN={self.name}"))
            .public_key(key.public_key())
            .serial_number(x509.random_serial_number())
            .not_valid_before(now - day)
            .not_valid_after(now + day)
            .add_extension(extension, critical=False)
            .sign(self.key, hashes.SHA256())
        )
        return self.host.write(f"{name}.crt", certificate.public_bytes(serialization.Encoding.PEM).decode())


def _base32(raw):
    return base64.b32encode(raw + binascii.crc_hqx(raw, 0).to_bytes(2, "little")).decode().rstrip("=")


def _base64(raw):
    return base64.urlsafe_b64encode(raw).decode().rstrip("=")


class Nkey:
    def __init__(self, role):
        """`role` is O, A or U, for an operator, an account or a user."""
        self.key = ed25519.Ed25519PrivateKey.generate()
        role, seed = ((ord(letter) - ord("A")) << 3 for letter in (role, "S"))
        self.public = _base32(bytes([role]) + self.key.public_key().public_bytes_raw())
        self.seed = _base32(bytes([seed | role >> 5, (role & 31) << 3]) + self.key.private_bytes_raw())

    def vouch_for(self, other, **claims):
        header = {"typ": "JWT", "alg": "ed25519-nkey"}
        body = {
            "iat": int(time.time()),
            "iss": self.public,
            "sub": other.public,
            "nats": claims | {"version": 2},
        }
        signed = ".".join(_base64(json.dumps(part).encode()) for part in (header, body))
        return f"{signed}.{_base64(self.key.sign(signed.encode()))}"

    def credentials(self, jwt):
        return (
            f"-----BEGIN NATS USER JWT-----\n{jwt}\n------END NATS USER JWT------\n\n"
            f"-----BEGIN USER NKEY SEED-----\n{self.seed}\n------END USER NKEY SEED------\n"
        )
