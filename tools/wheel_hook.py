"""Fills the wheel: an installed tree, which pip unpacks over the environment's own bin and lib."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class TreeHook(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            raise RuntimeError("vramtrace has no editable install: use ./dev build and build/bin")
        self._scratch = tempfile.TemporaryDirectory()
        # A tree that was built some other way makes no promise about glibc.
        given = os.environ.get("VRAMTRACE_WHEEL_TREE")
        tree = Path(given or self._scratch.name)
        if not given:
            # pip's own settings for this build must not reach the environments that ./dev makes.
            environment = {k: v for k, v in os.environ.items() if not k.startswith("PYTHON")}
            environment["VRAMTRACE_PYTHON"] = sys.executable
            subprocess.run(
                ["bash", Path(self.root, "dev"), "install", tree], env=environment, check=True
            )
        build_data["tag"] = "py3-none-" + ("linux_x86_64" if given else "manylinux_2_28_x86_64")
        build_data["pure_python"] = False
        for file in tree.rglob("*"):
            if file.is_file() and is_wanted(file):
                name = file.relative_to(tree)
                # A wheel cannot hold a link, so a library that forwards to the target stands in.
                place = (
                    name.parent.with_name(name.name) if name.parent.name == "forwarders" else name
                )
                build_data["shared_data"][str(file)] = str(place)

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._scratch.cleanup()


def is_wanted(file: Path) -> bool:
    return not file.is_symlink() and file.suffix != ".pyc" and file.parent.suffix != ".dist-info"
