"""A Modbus device with scripted bad habits, on a loopback socket or a pty. It shares no code with the client."""

import contextlib
import os
import select
import socket
import struct
import threading
import time
import tty
from typing import NamedTuple


class Asked(NamedTuple):
    unit: int
    function: int
    address: int
    count: int


def crc(data):
    value = 0xFFFF
    for byte in data:
        value ^= byte
        for _ in range(8):
            value = value >> 1 ^ 0xA001 * (value & 1)
    return struct.pack("<H", value)


class ModbusDevice:
    """`registers` is {address: value}, for every table and unit. `link` is the site file's way to reach it.

    `habit(asked, frame)` may sleep, and returns the bytes to send in place of `frame`, or None for silence.
    """

    def __init__(self, registers, wire="tcp", habit=None, port=0):
        self.registers, self.wire = registers, wire
        self.habit = habit or (lambda asked, frame: frame)
        self.dead_units, self.longest = set(), 2000
        self.asked, self.asked_at, self.connected_at = [], [], []
        self.clients = []
        self._stopping = False
        self._threads = []
        if wire == "serial":
            self._master, self._slave = os.openpty()
            tty.setraw(self._slave)
            self.link = f'serial = "{os.ttyname(self._slave)}", parity = "none"'
            self._start(self._serve, self._master)
        else:
            self._listener = socket.create_server(("127.0.0.1", port))
            self.port = self._listener.getsockname()[1]
            self.link = f'host = "127.0.0.1", port = {self.port}, framing = "{wire}"'
            self._start(self._accept)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self._stopping = True
        for thread in self._threads:
            thread.join()
        if self.wire == "serial":
            os.close(self._master)
            os.close(self._slave)
        else:
            self._listener.close()

    def hang_up(self):
        for client in list(self.clients):
            with contextlib.suppress(OSError):
                client.shutdown(socket.SHUT_RDWR)

    def _start(self, job, *arguments):
        self._threads.append(threading.Thread(target=job, args=arguments, daemon=True))
        self._threads[-1].start()

    def _readable(self, descriptor):
        watcher = select.poll()
        watcher.register(descriptor, select.POLLIN)
        while not self._stopping:
            if watcher.poll(20):
                return True
        return False

    def _accept(self):
        while self._readable(self._listener):
            self.clients.append(client := self._listener.accept()[0])
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self.connected_at.append(time.monotonic())
            self._start(self._serve_client, client)

    def _serve_client(self, client):
        with client, contextlib.suppress(OSError):
            self._serve(client.fileno())
        self.clients.remove(client)

    def _serve(self, descriptor):
        size = 12 if self.wire == "tcp" else 8
        while self._readable(descriptor) and (request := os.read(descriptor, size)):
            asked = Asked(*struct.unpack(">BBHH", request[6:] if self.wire == "tcp" else request[:6]))
            assert self.wire == "tcp" or request[6:] == crc(request[:6])
            self.asked.append(asked)
            self.asked_at.append(time.monotonic())
            if asked.unit in self.dead_units:
                continue
            body = bytes([asked.unit]) + self._answer(asked)
            frame = request[:4] + struct.pack(">H", len(body)) + body if self.wire == "tcp" else body + crc(body)
            if reply := self.habit(asked, frame):
                os.write(descriptor, reply)

    def _answer(self, asked):
        values = [self.registers.get(asked.address + step) for step in range(asked.count)]
        if asked.count > self.longest or None in values:
            return bytes([asked.function | 0x80, 2 if None in values else 3])
        if asked.function <= 2:
            data = sum(bool(bit) << step for step, bit in enumerate(values)).to_bytes((asked.count + 7) // 8, "little")
        else:
            data = b"".join(struct.pack(">H", value & 0xFFFF) for value in values)
        return bytes([asked.function, len(data)]) + data
