"""Encrypts as Lite's packing tools do. The wheel has none of them, but it reads the results."""

import struct
from itertools import islice

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

AES_KEY = bytes(range(32))
RC4_KEY = b"liejgfkh|\x7f~yx}{z"


def _padded(data, multiple):
    return data + bytes(-len(data) % multiple)


def aes(data, key=AES_KEY):
    iv = bytes(range(100, 116))
    blocks = Cipher(algorithms.AES(key), modes.CBC(iv)).encryptor().update(_padded(data, 16))
    return iv + blocks + struct.pack(">Q", len(data))


def _stream(key):
    s, j = list(range(256)), 0
    for i in range(256):
        j = (j + s[i] + key[i % 8]) % 256
        s[i], s[j] = s[j], s[i]
    i = j = 0
    while True:
        i = (i + 1) % 256
        j = (j + s[i]) % 256
        s[i], s[j] = s[j], s[i]
        mixed = s[(i << 5 ^ j >> 3) % 256] + s[(j << 5 ^ i >> 3) % 256]
        yield (s[(s[i] + s[j]) % 256] + s[(mixed ^ 0xAA) % 256]) % 256 ^ s[(j + s[i]) % 256]


def _masked(data, key):
    stream = _stream(key)
    skipped = next(islice(stream, 768, None))
    return bytes(a ^ b for a, b in zip(data, islice(stream, skipped, None), strict=False))


def _checksum(data, seed):
    total = int.from_bytes(seed, "little")
    for word in np.frombuffer(data, "<u8").tolist():
        mixed = (word ^ word >> 23) * 0x2127599BF4325C37 % 2**64
        total = (total ^ mixed ^ mixed >> 47) * 0x880355F21E6D1965 % 2**64
    return total


def rc4(data, key=RC4_KEY):
    plain_sum = _checksum(_padded(data, 8), key[:8])
    inner = _masked(_padded(data, 8), struct.pack("<Q", plain_sum))
    return _masked(inner + struct.pack("<Q", plain_sum ^ _checksum(inner, key[:8])), key[8:])


def fast_rc4(data, key=RC4_KEY):
    masked = _masked(_padded(data, 8), key[8:])
    return masked + struct.pack("<Q", _checksum(masked, key[:8]))


# Each cipher's function and default key.
BUILT_IN = {
    "AES_default": (aes, AES_KEY),
    "RC4_default": (rc4, RC4_KEY),
    "SIMPLE_FAST_RC4_default": (fast_rc4, RC4_KEY),
}
