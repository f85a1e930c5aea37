"""The server itself: where it listens, and who may log in."""

import hmac
import logging
from typing import Any

import asyncua
from asyncua import ua
from asyncua.crypto.permission_rules import SimpleRoleRuleset, User, UserRole

from pickline_bridge.address import Address
from pickline_bridge.errors import LinkError
from pickline_bridge.event_loop import EventLoopThread
from pickline_bridge.sharing import SharedPorts

NAMESPACE = "urn:pickline"
NAMESPACE_INDEX = 2
"""0 is the standard's, and 1 the server's own."""
MOST_MESSAGE_BYTES = 2**20

# It would log each client that leaves or is refused, with a traceback.
logging.getLogger("asyncua").setLevel(logging.CRITICAL)

_servers: SharedPorts["OpcUaServer"] = SharedPorts()


def node_id(*path: str) -> Any:
    """Fixed by the names alone, so that a PLC's program can hold it. No line's or picker's name has a slash."""
    return ua.NodeId("/".join(path), NAMESPACE_INDEX)


def browse_name(name: str) -> Any:
    return ua.QualifiedName(name, NAMESPACE_INDEX)


class _Logins:
    """asyncua's user manager. Its own makes an administrator of anyone who gives that name."""

    def __init__(self, address: Address) -> None:
        self._user = address.user
        self._password = address.secret() or ""
        if self._user is not None and not self._password:
            raise LinkError(f"{address}: its password_file is empty. Put the password in it.")

    def get_user(self, _server: Any, username: Any = None, password: Any = None, certificate: Any = None) -> Any:
        if self._user is None:
            return User(role=UserRole.User)
        right_password = hmac.compare_digest(str(password or "").encode(), self._password.encode())
        return User(role=UserRole.User) if right_password and username == self._user else None


class OpcUaServer:
    """A running server with one object, the line. The status and all the pickers that name its URL share it."""

    def __init__(self, address: Address, line: str) -> None:
        self._address = address
        self.line = line
        self.loop = EventLoopThread("opcua")
        try:
            self.loop.run(self._start())
        except BaseException:
            self.loop.close()
            raise

    @classmethod
    def shared(cls, address: Address, line: str) -> "OpcUaServer":
        server = _servers.acquire(address.device, lambda: cls(address, line))
        if _login_of(server._address) != _login_of(address):
            server.close()
            raise LinkError(f"Two URLs name {address}, with different logins or certificates. Make them the same.")
        return server

    def close(self) -> None:
        if _servers.release(self._address.device, self):
            self.loop.run(self.asyncua.stop())
            self.loop.close()

    async def _start(self) -> None:
        address = self._address
        self.asyncua = asyncua.Server(user_manager=_Logins(address))
        await self.asyncua.init()
        await self.asyncua.set_application_uri(f"{NAMESPACE}:{self.line}")
        self.asyncua.set_server_name(f"pickline {self.line}")
        self.asyncua.set_endpoint(str(address))
        self.asyncua.limits.max_message_size = MOST_MESSAGE_BYTES
        self.asyncua.limits.max_chunk_count = MOST_MESSAGE_BYTES // 8192
        await self._secure()
        await self.asyncua.register_namespace(NAMESPACE)
        self.root = await self.asyncua.nodes.objects.add_object(node_id(self.line), browse_name(self.line))
        try:
            await self.asyncua.start()
        except (OSError, UnicodeError) as error:
            raise LinkError(
                f"Cannot listen on {address}: {error}.\n"
                "Give an address of this computer, and a port that is free. The PLC connects to pickline."
            ) from error

    async def _secure(self) -> None:
        address = self._address
        self.asyncua.set_identity_tokens([ua.UserNameIdentityToken if address.user else ua.AnonymousIdentityToken])
        certificate = address.file("cert_file")
        if certificate is None:
            self.asyncua.set_security_policy([ua.SecurityPolicyType.NoSecurity], SimpleRoleRuleset())
            return
        try:
            await self.asyncua.load_certificate(certificate)
            await self.asyncua.load_private_key(address.file("key_file"))
        except (OSError, ValueError, TypeError) as error:
            raise LinkError(
                f"{address}: its cert_file or key_file cannot be read.\n"
                "Give files that end in .pem or .der, and a key with no passphrase."
            ) from error
        self.asyncua.set_security_policy([ua.SecurityPolicyType.Basic256Sha256_SignAndEncrypt], SimpleRoleRuleset())


def _login_of(address: Address) -> tuple[str | None, ...]:
    return address.user, address.secret(), address.options.get("cert_file")
