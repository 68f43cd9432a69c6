"""Lists the GPU code that a file embeds."""

import re
import struct
from typing import NamedTuple

# Magic, version 1, and the size of this header. The size of the entries follows.
START = re.compile(re.escape(struct.pack("<IHH", 0xBA55ED50, 1, 16)))
# Kind, header size, payload size, chip and flags.
ENTRY = struct.Struct("<H2xIQ12xI8xQ")
PTX, MACHINE_CODE = 1, 2
# The flag of the compression that came with driver 550.
ZSTD = 0x8000


class Entry(NamedTuple):
    kind: int
    chip: int
    flags: int
    payload: bytes

    def abi_version(self) -> int:
        """Of machine code, from its ELF header. CUDA 13 writes 8 for every chip."""
        assert self.payload.startswith(b"\x7fELF")
        return self.payload[8]


def fatbins(data: bytes) -> list[list[Entry]]:
    return [entries(data, found.end()) for found in START.finditer(data)]


def entries(data: bytes, at: int) -> list[Entry]:
    (size,) = struct.unpack_from("<Q", data, at)
    at, end, found = at + 8, at + 8 + size, []
    while at < end:
        kind, header, payload, chip, flags = ENTRY.unpack_from(data, at)
        found.append(Entry(kind, chip, flags, data[at + header : at + header + payload]))
        at += header + payload
    return found
