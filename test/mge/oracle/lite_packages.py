"""Writes the packages that seed the fuzzer and serve the C++ tests of Lite's API.

./dev python --megengine test/mge/oracle/lite_packages.py test/fuzz/corpus/lite_package
"""

import json
import sys
from pathlib import Path

import ciphers
import numpy as np
from writer import package

SETTINGS = {
    "name": "model",
    "valid": True,
    "version": "1.13.0",
    "has_compression": False,
    "device": {"type": "CPU", "device_id": 1, "number_threads": 2, "enable_inplace_model": False},
    "options": {"weight_preprocess": True, "var_sanity_check_first_run": False},
    "IO": {
        "inputs": [{"name": "x", "dtype": "float32", "shape": {"dim0": 4, "dim1": 3}}],
        "outputs": [{"name": "twice", "io_type": "value", "is_host": True}],
    },
    "extra_info": {"labels": ["a", "b"]},
}


def model():
    """From x of [2, 3]: y = 2 x + 1, and `twice`, which is x above x."""
    import megengine.functional as F
    from recording import dump

    def function(x):
        return {"y": 2 * x + 1, "twice": F.concat([x, x])}

    return dump(function, {"x": np.zeros((2, 3), np.float32)})


def encrypted_package(plain, cipher):
    encrypt, _ = ciphers.BUILT_IN[cipher]
    # Lite reads the stream ciphers' last word as text, unless a zero comes first.
    info = encrypt(json.dumps(SETTINGS).encode() + b"\0")
    return package(encrypt(plain), cipher, info, info_cipher=cipher)


if __name__ == "__main__":
    folder, plain = Path(sys.argv[1]), model()
    (folder / "seed_bare").write_bytes(plain)
    (folder / "seed_plain").write_bytes(package(plain, info=json.dumps(SETTINGS).encode()))
    for name in ciphers.BUILT_IN:
        (folder / f"seed_{name}").write_bytes(encrypted_package(plain, name))
