#!/usr/bin/env python3
"""Overwrites one field of a 64-bit ELF file.

usage: damage.py FILE PLACE OFFSET WIDTH VALUE
PLACE is a section's name, for its contents, or header:NAME for its entry in the section table.
"""

import struct
import sys
from pathlib import Path


def locate(data: bytes, place: str) -> int:
    table, count, names_index = struct.unpack_from("<40xQ12xHH", data)
    headers = [table + 64 * i for i in range(count)]
    (names,) = struct.unpack_from("<24xQ", data, headers[names_index])
    for header in headers:
        name, contents = struct.unpack_from("<I20xQ", data, header)
        if data.startswith(place.removeprefix("header:").encode() + b"\0", names + name):
            return int(header if place.startswith("header:") else contents)
    sys.exit(f"damage.py: there is no {place}")


def main() -> None:
    path = Path(sys.argv[1])
    offset, width, value = (int(word, 0) for word in sys.argv[3:])
    data = path.read_bytes()
    start = locate(data, sys.argv[2]) + offset
    field = (value % 256**width).to_bytes(width, "little")
    path.write_bytes(data[:start] + field + data[start + width :])


main()
