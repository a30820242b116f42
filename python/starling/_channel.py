"""A worker's end of its link to the engine. experiment/internal/python is the other end, and defines the messages."""

import contextlib
import json
import mmap
import os
import struct
from typing import Any

import torch

from starling._errors import Error

PROTOCOL = 3

Header = dict[str, Any]

_LENGTHS = struct.Struct("<QQ")


class Closed(Exception):
    """The engine has hung up, or has died."""


class Channel:
    """Messages over two pipes, and a vector in shared memory. It takes over the three descriptors."""

    def __init__(self, requests: int, replies: int, memory: int) -> None:
        for descriptor in (requests, replies, memory):
            os.set_inheritable(descriptor, False)
        self._requests = open(requests, "rb")
        self._replies = open(replies, "wb")
        self._memory = open(memory, "r+b", buffering=0)
        self._vector = torch.empty(0, dtype=torch.float32, device="cpu")

    def receive(self) -> tuple[Header, bytearray]:
        header_length, body_length = _LENGTHS.unpack(self._read(_LENGTHS.size))
        header = json.loads(self._read(header_length))
        return header, self._read(body_length)

    def _read(self, length: int) -> bytearray:
        content = bytearray(length)
        if self._requests.readinto(content) < length:
            raise Closed
        return content

    def send(self, header: Header, body: bytes = b"") -> None:
        text = json.dumps(header).encode()
        try:
            self._replies.write(_LENGTHS.pack(len(text), len(body)) + text)
            self._replies.write(body)
            self._replies.flush()
        except BrokenPipeError:
            raise Closed from None

    def ask(self, question: Header, body: bytes = b"") -> tuple[Header, bytearray]:
        """Puts a question to the engine, which listens only while it waits for the reply to a request."""
        self.send(question, body)
        answer, content = self.receive()
        if "error" in answer:
            raise Error(answer["error"])
        return answer, content

    def vector(self, length: int) -> torch.Tensor:
        """Returns the start of the shared memory. The engine has made that large enough before it sent its request."""
        if length > len(self._vector):
            self._vector = torch.frombuffer(mmap.mmap(self._memory.fileno(), 0), dtype=torch.float32)
        return self._vector[:length]

    def close(self) -> None:
        self._vector = self._vector.new_empty(0)
        self._memory.close()
        self._requests.close()
        with contextlib.suppress(BrokenPipeError):  # closing tries once more to write what the engine never read
            self._replies.close()
