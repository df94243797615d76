"""A real SMTP server (aiosmtpd) that demands TLS and a login, and writes down what it receives.

Usage: smtp_server.py PORT starttls|tls, in a folder that holds server.pem and server.key.
"""

import email
import email.policy
import json
import ssl
import sys

from aiosmtpd.controller import Controller
from aiosmtpd.smtp import SMTP, AuthResult, Envelope, LoginPassword, Session


class Mailbox:
    def __init__(self) -> None:
        self.deferred: set[str] = set()

    async def handle_RCPT(
        self, server: SMTP, session: Session, envelope: Envelope, address: str, options: list[str]
    ) -> str:
        if not session.authenticated:
            return "530 log in first"
        if address.startswith("unknown@"):
            return "550 no such mailbox"
        if address.startswith("busy@") and address not in self.deferred:
            self.deferred.add(address)
            return "451 try again later"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server: SMTP, session: Session, envelope: Envelope) -> str:
        message = email.message_from_bytes(envelope.content, policy=email.policy.default)
        received = {
            "recipients": envelope.rcpt_tos,
            "headers": {name.lower(): str(value) for name, value in message.items()},
            "body": message.get_content(),
        }
        print(json.dumps(received), flush=True)
        return "250 queued"


def log_in(
    server: SMTP, session: Session, envelope: Envelope, mechanism: str, given: LoginPassword
) -> AuthResult:
    return AuthResult(success=(given.login, given.password) == (b"mailer", b"secret"), handled=False)


context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
context.load_cert_chain("server.pem", "server.key")
if sys.argv[2] == "tls":
    security = {"ssl_context": context, "auth_require_tls": False}
else:
    security = {"tls_context": context, "require_starttls": True}
Controller(Mailbox(), hostname="127.0.0.1", port=int(sys.argv[1]), authenticator=log_in, **security).start()
print("ready", flush=True)
# Ends when the test does, however that ends.
sys.stdin.read()
