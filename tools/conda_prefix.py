"""conda_prefix.py REQUIREMENTS PREFIX: installs packages of conda-forge, and keeps their licences.

licences/owners.txt then names the package of each file, as cmake/BundleLibraries.cmake reads it.
"""

import asyncio
import json
import sys
from pathlib import Path

from rattler import VirtualPackage, install, solve


async def create(requirements: Path, prefix: Path) -> None:
    specs = [line for line in requirements.read_text().splitlines() if not line.startswith("#")]
    records = await solve(["conda-forge"], specs, virtual_packages=VirtualPackage.detect())
    await install(records, prefix, cache_dir=prefix.parent / "conda-cache", show_progress=False)


def keep_licences(prefix: Path) -> None:
    folder = prefix / "licences"
    folder.mkdir()
    owners = []
    for path in sorted(prefix.glob("conda-meta/*.json")):
        package = json.loads(path.read_text())
        files = sorted(Path(package["extracted_package_dir"], "info/licenses").rglob("*"))
        files += [prefix / name for name in package["files"] if name.startswith("share/licenses/")]
        texts = [each.read_text(errors="replace") for each in files if each.is_file()]
        heading = f"{package['name']} {package['version']}: {package.get('license')}"
        (folder / f"{package['name']}.txt").write_text("\n\n".join([heading, *texts]))
        owners += [f"{package['name']} {prefix / name}\n" for name in package["files"]]
    (folder / "owners.txt").write_text("".join(owners))


if __name__ == "__main__":
    wanted, target = (Path(each).resolve() for each in sys.argv[1:])
    asyncio.run(create(wanted, target))
    keep_licences(target)
