"""tidy.py CLANG_TIDY BUILD_FOLDER: lints each of our units once, on all cores."""

import json
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def is_ours(unit: str, build: str) -> bool:
    """What the build writes is generated code, except the units that only include our files."""
    return "/Unity/" in unit or not Path(unit).is_relative_to(Path(build).resolve())


def main(clang_tidy: str, build: str) -> int:
    commands = json.loads(Path(build, "compile_commands.json").read_text())
    # A file that is built once for each CUDA version is linted once.
    units = {each["file"]: each for each in commands if is_ours(each["file"], build)}

    for each in units.values():  # GCC's precompiled header would also hide a missing include
        each["command"] = re.sub(r"-include \S+/cmake_pch.hxx", "", each["command"])

    with tempfile.TemporaryDirectory() as database:
        Path(database, "compile_commands.json").write_text(json.dumps(list(units.values())))

        def passes(unit: str) -> bool:
            options = ["--quiet", f"--config-file={ROOT}/.clang-tidy", "-p", database]
            options.append("--extra-arg=-w")  # warnings are the compiler's job
            result = subprocess.run([clang_tidy, *options, unit], capture_output=True, text=True)
            if result.returncode != 0:
                print(result.stdout or result.stderr, flush=True)
            return result.returncode == 0

        with ThreadPoolExecutor(os.cpu_count()) as pool:
            failures = list(pool.map(passes, units)).count(False)

    print(f"clang-tidy: {len(units) - failures} of {len(units)} units are clean")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
