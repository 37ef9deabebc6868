"""A script that makes each easysnmp request in a freshly forked process.

Net-SNMP keeps version 3 users, keys and engine times for a whole process, is not safe in threads, and can crash on a
malformed reply. A process that makes one request shares none of that with any other device.
"""

import ctypes
import json
import os
import signal
import socket
import sys
from typing import Any

MAX_MESSAGE_BYTES = 1 << 17
LONGEST_TEXT = 256


def answer(easysnmp: Any, request: dict[str, Any]) -> dict[str, Any]:
    class Session(easysnmp.Session):
        connect_hostname = request["peer"]  # easysnmp would split an IPv6 address at its colons

    os.dup2(complaints := os.memfd_create("stderr"), 2)
    try:
        session = Session(use_numeric=True, **request["options"])
        variables = getattr(session, request["call"])(request["oids"])
    except easysnmp.EasySNMPError as error:
        return {"error": f"{type(error).__name__}: {error}"}
    # Net-SNMP 5.9 complains of a reply with a wrong signature, and then hands it over all the same.
    if b"Authentication failed" in os.pread(complaints, 4096, 0):
        return {"error": "garbled"}
    return {
        "values": [
            (f"{v.oid}.{v.oid_index}".strip("."), v.snmp_type, (v.value or "")[:LONGEST_TEXT]) for v in variables
        ]
    }


def serve() -> None:
    import easysnmp

    ctypes.CDLL(sys.modules["easysnmp.interface"].__file__).snmp_enable_stderrlog()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    parent = socket.socket(fileno=0)
    parent.send(b"{}")  # ready
    while message := parent.recv(MAX_MESSAGE_BYTES):
        if os.fork() == 0:
            request = json.loads(message)
            reply = {"error": "garbled"}
            try:
                reply = answer(easysnmp, request)
            finally:
                parent.send(json.dumps({"id": request["id"], **reply}).encode())
                os._exit(0)


if __name__ == "__main__":
    serve()
