"""Check the login of a version 3 trap or inform, with pysnmp."""

from collections.abc import Callable, Mapping
from typing import Any

from pysnmp.carrier.asyncio.dgram import udp
from pysnmp.carrier.base import AbstractTransportDispatcher
from pysnmp.entity import config
from pysnmp.entity.engine import SnmpEngine
from pysnmp.entity.rfc3413.ntfrcv import NotificationReceiver
from pysnmp.proto.rfc1902 import OctetString

from .settings import SnmpSettings

Send = Callable[[bytes, Any], None]

_AUTH = {
    None: config.USM_AUTH_NONE,
    "md5": config.USM_AUTH_HMAC96_MD5,
    "sha1": config.USM_AUTH_HMAC96_SHA,
    "sha224": config.USM_AUTH_HMAC128_SHA224,
    "sha256": config.USM_AUTH_HMAC192_SHA256,
    "sha384": config.USM_AUTH_HMAC256_SHA384,
    "sha512": config.USM_AUTH_HMAC384_SHA512,
}
_PRIVACY = {
    None: config.USM_PRIV_NONE,
    "des": config.USM_PRIV_CBC56_DES,
    "aes128": config.USM_PRIV_CFB128_AES,
    "aes192": config.USM_PRIV_CFB192_AES_BLUMENTHAL,
    "aes256": config.USM_PRIV_CFB256_AES_BLUMENTHAL,
    "aes192-cisco": config.USM_PRIV_CFB192_AES,
    "aes256-cisco": config.USM_PRIV_CFB256_AES,
}
_ANY_ENGINE = OctetString(hexValue="0000000000")


class _Replies(AbstractTransportDispatcher):
    """Takes what an engine sends, so that several engines can share the listener's one socket."""

    def __init__(self, send: Send) -> None:
        super().__init__()
        self._send = send

    def send_message(self, outgoingMessage: bytes, transportDomain: Any, transportAddress: Any) -> Any:
        self._send(outgoingMessage, tuple(transportAddress))


class Version3:
    """An engine knows one password for a user name, so each different login gets its own."""

    def __init__(self, send: Send) -> None:
        self._send = send
        self._engines: dict[object, SnmpEngine] = {}
        self._accepted = False

    def senders(self, data: bytes, source: Any, agents: Mapping[str, SnmpSettings]) -> list[str] | None:
        """The devices whose login the message carries. None for a step of an inform's handshake."""
        by_login: dict[object, list[str]] = {}
        for device, agent in agents.items():
            if agent.user:
                login = (agent.user, agent.auth, agent.auth_password, agent.privacy, agent.privacy_password)
                by_login.setdefault(login, []).append(device)
                if login not in self._engines:
                    self._engines[login] = self._engine(agent)
        self._accepted = False
        for login, devices in by_login.items():
            engine = self._engines[login]
            before = self._handshakes(engine)
            engine.message_dispatcher.receive_message(engine, udp.DOMAIN_NAME, source, data)
            if self._accepted:
                return devices
            if self._handshakes(engine) != before:
                return None
        return []

    @staticmethod
    def _handshakes(engine: SnmpEngine) -> int:
        names = ("usmStatsUnknownEngineIDs", "usmStatsNotInTimeWindows")
        counters = engine.get_mib_builder().import_symbols("__SNMP-USER-BASED-SM-MIB", *names)
        return sum(int(counter.syntax) for counter in counters)

    def _engine(self, agent: SnmpSettings) -> SnmpEngine:
        engine = SnmpEngine()
        engine.register_transport_dispatcher(_Replies(self._send))
        auth, privacy = (
            key.reveal().encode() if key else None for key in (agent.auth_password, agent.privacy_password)
        )
        # An inform is keyed to this engine, and a trap to its sender's.
        for owner in (None, _ANY_ENGINE):
            config.add_v3_user(
                engine, agent.user, _AUTH[agent.auth], auth, _PRIVACY[agent.privacy], privacy, securityEngineId=owner
            )
        NotificationReceiver(engine, self._accept)
        return engine

    def _accept(self, *notification: Any) -> None:
        self._accepted = True
