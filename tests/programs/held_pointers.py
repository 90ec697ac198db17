"""held_pointers.py OFFSETS LIBRARY:FUNCTION...: starts each of NVIDIA's libraries. Prints how many
hooks its data then holds, and which of the driver's functions at those offsets it holds bare."""

import ctypes
import json
import os
import sys
from collections import namedtuple

Mapping = namedtuple("Mapping", "start end permissions path")


def mappings():
    previous = Mapping(0, 0, "", "")
    with open("/proc/self/maps") as lines:
        for span, permissions, _, _, _, *path in map(str.split, lines):
            start, end = (int(address, 16) for address in span.split("-"))
            is_bss = not path and start == previous.end and previous.permissions.startswith("rw")
            name = path[0] if path else previous.path if is_bss else ""
            yield Mapping(start, end, permissions, name)
            previous = Mapping(start, end, permissions, path[0] if path else "")


def words_in_data_of(path):
    for each in list(mappings()):
        if each.path == os.path.realpath(path) and each.permissions.startswith("rw"):
            yield from memoryview(ctypes.string_at(each.start, each.end - each.start)).cast("Q")


offsets = json.loads(sys.argv[1])
held = {}
for path, function in (argument.split(":") for argument in sys.argv[2:]):
    getattr(ctypes.CDLL(path), function)(ctypes.create_string_buffer(64), 1, None)
    base = min(each.start for each in mappings() if "/libcuda.so" in each.path)
    tracer = [
        each for each in mappings() if "libvramtrace" in each.path and "x" in each.permissions
    ]
    words = set(words_in_data_of(path))
    held[function] = {
        "hooks": sum(code.start <= word < code.end for code in tracer for word in words),
        "unhooked": [name for name, offset in offsets.items() if base + offset in words],
    }
print(json.dumps(held))
