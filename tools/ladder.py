"""Fails on an include that runs against the order of the folders in docs/architecture.md."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

INCLUDE = re.compile(r'#\s*include\s*["<](\.\./.*|(?:tracer|analyzer|simulator)/.*)[">]')


def faults(root: Path) -> Iterator[str]:
    page = (root / "docs/architecture.md").read_text()
    for part in "tracer", "analyzer":
        rungs = re.findall(rf"^\| `({part}/\w+)` \|", page, re.MULTILINE)
        for file in sorted([*(root / part).rglob("*.h"), *(root / part).rglob("*.cpp")]):
            name = file.relative_to(root)
            own = "/".join(name.parts[:2])
            if own == "tracer/include":  # the headers that users get
                continue
            if own not in rungs:
                yield f"{name} is in no folder that docs/architecture.md lists"
                continue
            allowed = tuple(f"{rung}/" for rung in rungs[: rungs.index(own) + 1])
            for header in INCLUDE.findall(file.read_text()):
                if not header.startswith(allowed) or ".." in header:
                    yield f"{name} includes {header}, which is not above it on the ladder"


if __name__ == "__main__":
    sys.exit("\n".join(faults(Path(__file__).resolve().parent.parent)) or None)
