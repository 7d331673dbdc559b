"""Has MegEngine write the fixtures: `./dev python --megengine test/mge/oracle FOLDER`."""

import argparse
import io
import lzma
import zlib
from pathlib import Path

import megengine as mge
import networks
import numpy as np
import operators
import quantized
import written
from recording import record


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", help="only these fixtures")
    parser.add_argument("--full", action="store_true", help="the networks at full size instead")
    options = parser.parse_intermixed_args()

    mge.set_default_device("xpux")
    mge.set_log_level("ERROR")
    cases = networks.FULL if options.full else networks.SMALL | operators.CASES | quantized.CASES
    options.folder.mkdir(parents=True, exist_ok=True)
    for name in options.names or [*cases, *([] if options.full else written.FIXTURES)]:
        np.random.seed(zlib.crc32(name.encode()))
        arrays = record(cases[name]()) if name in cases else written.FIXTURES[name]()
        archive = io.BytesIO()
        np.savez(archive, **arrays)
        if options.full:
            (options.folder / f"{name}.npz").write_bytes(archive.getvalue())
        else:
            # Compressed as a whole, since the forms have the same weights.
            (options.folder / f"{name}.npz.xz").write_bytes(lzma.compress(archive.getvalue()))


if __name__ == "__main__":
    main()
