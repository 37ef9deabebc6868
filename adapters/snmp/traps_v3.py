"""Check the login of a version 3 trap, and answer an inform, with pysnmp."""

from collections.abc import Callable, Mapping
from typing import Any

from pyasn1.codec.ber import decoder
from pysnmp.carrier.asyncio.dgram import udp
from pysnmp.carrier.base import AbstractTransportDispatcher
from pysnmp.entity import config
from pysnmp.entity.engine import SnmpEngine
from pysnmp.entity.rfc3413.ntfrcv import NotificationReceiver
from pysnmp.proto.mpmod.rfc3412 import SNMPv3Message
from pysnmp.proto.rfc1902 import OctetString
from pysnmp.proto.secmod.rfc3414.service import UsmSecurityParameters

from .settings import SnmpSettings
from .signature import is_signed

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
_REPORTABLE = 0x04


class _Replies(AbstractTransportDispatcher):
    """Takes what an engine sends, so that several engines can share the listener's one socket."""

    def __init__(self, send: Send) -> None:
        super().__init__()
        self._send = send

    def send_message(self, outgoingMessage: bytes, transportDomain: Any, transportAddress: Any) -> Any:
        self._send(outgoingMessage, tuple(transportAddress))


class Version3:
    def __init__(self, send: Send) -> None:
        self._send = send
        self._engines: dict[object, SnmpEngine] = {}
        self._informed = False
        # The same from run to run, for senders of informs remember it. RFC 3411's form for free text.
        self._engine_id = bytes.fromhex("8000000004") + b"rackcast"

    def senders(self, data: bytes, source: Any, agents: Mapping[str, SnmpSettings]) -> list[str] | None:
        """The devices whose login the message carries. None for a step of an inform's handshake."""
        message, _ = decoder.decode(data, asn1Spec=SNMPv3Message())
        security, _ = decoder.decode(bytes(message["msgSecurityParameters"]), asn1Spec=UsmSecurityParameters())
        user = bytes(security["msgUserName"])
        known = {name: agent for name, agent in agents.items() if agent.user and user in (agent.user.encode(), b"")}
        senders = [name for name, agent in known.items() if user and _is_signed(data, agent)]
        wants_reply = bytes(message["msgGlobalData"]["msgFlags"])[0] & _REPORTABLE
        if not wants_reply or (user and not senders) or not known:
            return senders
        engine = self._engine(known[senders[0]] if senders else next(iter(known.values())))
        self._informed = False
        engine.message_dispatcher.receive_message(engine, udp.DOMAIN_NAME, source, data)
        # Some devices ask for a reply to a plain trap, which carries their own engine id.
        is_trap = senders and bytes(security["msgAuthoritativeEngineId"]) != self._engine_id
        return senders if self._informed or is_trap else None

    def _engine(self, agent: SnmpSettings) -> SnmpEngine:
        """An engine knows one password for a user name, so each different login gets its own."""
        login = (agent.user, agent.auth, agent.auth_password, agent.privacy, agent.privacy_password)
        if login not in self._engines:
            self._engines[login] = engine = SnmpEngine(OctetString(self._engine_id))
            engine.register_transport_dispatcher(_Replies(self._send))
            auth, privacy = (key and key.reveal().encode() for key in (agent.auth_password, agent.privacy_password))
            config.add_v3_user(engine, agent.user, _AUTH[agent.auth], auth, _PRIVACY[agent.privacy], privacy)
            NotificationReceiver(engine, self._on_inform)
        return self._engines[login]

    def _on_inform(self, *notification: Any) -> None:
        self._informed = True


def _is_signed(data: bytes, agent: SnmpSettings) -> bool:
    """Needs no state, so it holds across the sender's restarts. A replayed trap would only bring a poll."""
    return not (agent.auth and agent.auth_password) or is_signed(data, agent.auth, agent.auth_password)
