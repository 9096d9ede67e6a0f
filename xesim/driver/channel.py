"""The socket to one thread of the program, through which that thread's memory is read and written.

`icd.c` is the other end, and has the same numbers.
"""

from __future__ import annotations

import contextlib
import enum
import mmap
import socket
import struct
from collections.abc import Sequence

import numpy as np

from xesim.hardware.dtypes import Array

WORD_BYTES = 8
_REQUEST = struct.Struct("=15Q")
_ORDER = struct.Struct("=5Q")
_STACK = struct.Struct("=32Q")
_BATCH_BYTES = 1 << 16


class Request(enum.IntEnum):
    """What a thread asks for, besides an entry point of OpenCL."""

    new_process = 1000
    new_thread = 1001
    called_back = 1002
    serve_callbacks = 1003


class _Order(enum.IntEnum):
    return_ = 0
    read = 1
    write = 2
    call = 3
    map = 4
    unmap = 5
    print = 6
    start_thread = 7
    walk_stack = 8


class Gone(BaseException):
    """The thread has ended, or its process has, or xesim is ending. No handler of errors should stop this."""


class Channel:
    """Orders that need no answer wait for one that does, and go with it."""

    def __init__(self, connection: socket.socket) -> None:
        self._socket = connection
        self._unsent = bytearray()

    @property
    def pid(self) -> int:
        credentials = self._socket.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, struct.calcsize("3i"))
        return int(struct.unpack("3i", credentials)[0])

    def next_request(self) -> tuple[int, Sequence[int]]:
        """An entry point's number or a `Request`, and its arguments."""
        entry, *arguments = _REQUEST.unpack(self._receive(_REQUEST.size))
        return entry, arguments

    def answer(self, result: int) -> None:
        self._order(_Order.return_, result % (1 << 64))
        self._flush()

    def read(self, address: int, nbytes: int) -> bytes:
        self._order(_Order.read, address, nbytes)
        return self._receive(nbytes)

    def read_into(self, target: Array, address: int) -> None:
        self._order(_Order.read, address, target.nbytes)
        self._receive_into(target.data)

    def read_words(self, address: int, count: int) -> tuple[int, ...]:
        return struct.unpack(f"={count}Q", self.read(address, count * WORD_BYTES)) if count else ()

    def read_text(self, address: int) -> bytes:
        """Up to a zero byte. It reads a page at a time, since the next may not exist."""
        text = bytearray()
        while True:
            page, zero, _ = self.read(
                address + len(text), mmap.PAGESIZE - (address + len(text)) % mmap.PAGESIZE
            ).partition(b"\0")
            text += page
            if zero:
                return bytes(text)

    def write(self, address: int, data: bytes | Array) -> None:
        """A null address is passed over, as OpenCL does with results that are not wanted."""
        if address:
            view = data.data if isinstance(data, np.ndarray) else memoryview(data)
            self._order(_Order.write, address, view.nbytes)
            self._attach(view)

    def print(self, text: bytes) -> None:
        """To the program's own standard output."""
        self._order(_Order.print, len(text))
        self._attach(memoryview(text))

    def start_call(self, function: int, *arguments: int) -> None:
        """The thread says `Request.called_back` when the function returns, and may ask for other things first."""
        self._order(_Order.call, function, *(each % (1 << 64) for each in arguments))

    def map(self, address: int, nbytes: int, file: int) -> bool:
        """Says whether the process could put the file at that address."""
        self._order(_Order.map, address, nbytes)
        self._flush()
        try:
            socket.send_fds(self._socket, [b"\0"], [file])
        except OSError:
            raise Gone from None
        return any(self._receive(WORD_BYTES))

    def unmap(self, address: int, nbytes: int) -> None:
        self._order(_Order.unmap, address, nbytes)

    def start_callback_thread(self) -> None:
        self._order(_Order.start_thread)
        self._flush()

    def walk_stack(self) -> tuple[int, ...]:
        """The addresses that the thread's calls will return to, innermost first."""
        self._order(_Order.walk_stack)
        return tuple(filter(None, _STACK.unpack(self._receive(_STACK.size))))

    def hang_up(self) -> None:
        """Whoever waits on the channel, at either end, stops waiting."""
        with contextlib.suppress(OSError):  # it is closed already
            self._socket.shutdown(socket.SHUT_RDWR)

    def _order(self, kind: _Order, *operands: int) -> None:
        self._unsent += _ORDER.pack(kind, *operands, *[0] * (4 - len(operands)))

    def _attach(self, data: memoryview) -> None:
        if len(self._unsent) + data.nbytes <= _BATCH_BYTES:
            self._unsent += data
        else:
            self._flush()
            self._send(data)

    def _flush(self) -> None:
        if self._unsent:
            unsent, self._unsent = self._unsent, bytearray()
            self._send(memoryview(unsent))

    def _send(self, data: memoryview) -> None:
        try:
            self._socket.sendall(data, socket.MSG_NOSIGNAL)
        except OSError:
            raise Gone from None

    def _receive(self, nbytes: int) -> bytes:
        self._receive_into(memoryview(data := bytearray(nbytes)))
        return bytes(data)

    def _receive_into(self, target: memoryview) -> None:
        self._flush()
        while target.nbytes:
            try:
                count = self._socket.recv_into(target, 0, socket.MSG_WAITALL)
            except OSError:
                raise Gone from None
            if not count:
                raise Gone
            target = target[count:]
