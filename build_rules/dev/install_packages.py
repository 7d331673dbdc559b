"""Makes a prefix hold exactly the given conda-forge packages: PREFIX SPEC...

Runs inside the bootstrap virtual environment, the only one that has py-rattler.
"""

import asyncio
import os
import sys
from pathlib import Path

import rattler


async def install(prefix: Path, specs: list[str]) -> None:
    installed = [rattler.PrefixRecord.from_path(p) for p in prefix.glob("conda-meta/*.json")]
    # Hiding the GPU keeps the solver from choosing CUDA builds, which are gigabytes larger.
    system = [p for p in rattler.VirtualPackage.detect() if "cuda" not in str(p.into_generic())]
    records = await rattler.solve(
        ["conda-forge"], specs, locked_packages=installed, virtual_packages=system
    )
    await rattler.install(records, prefix, installed_packages=installed, show_progress=False)


if __name__ == "__main__":
    asyncio.run(install(Path(sys.argv[1]), sys.argv[2:]))
    # rattler's worker threads can crash an interpreter that is shutting down.
    os._exit(0)
