"""Writes .mge files that MegEngine's Python cannot, from the format's slot numbers alone.

A table is a dict from slots to values: NumPy scalars and arrays, strings, tables, lists of these.
"""

import struct

import flatbuffers
import numpy as np
import xxhash

u8, u32, u64, i32 = np.uint8, np.uint32, np.uint64, np.int32
_TYPE_CODES = {"float32": 0, "int32": 4}
_ANY_DEVICE = {0: "xpux:0"}
_INFO = b'{"name": "model", "valid": true, "version": "8.9999.0", "has_compression": false}'


def _add(builder, value):
    if isinstance(value, str):
        return builder.CreateString(value)
    if isinstance(value, bytes):
        return builder.CreateByteVector(value)
    if isinstance(value, np.ndarray):
        builder.StartVector(value.nbytes // max(len(value), 1), len(value), 4)
        for byte in reversed(value.tobytes()):
            builder.PrependUint8(byte)
        return builder.EndVector()
    if isinstance(value, list):
        items = [_add(builder, item) for item in value]
        builder.StartVector(4, len(items), 4)
        for item in reversed(items):
            builder.PrependUOffsetTRelative(item)
        return builder.EndVector()
    children = {k: _add(builder, v) for k, v in value.items() if not isinstance(v, np.generic)}
    builder.StartObject(max(value, default=-1) + 1)
    for slot, field in value.items():
        if slot in children:
            builder.PrependUOffsetTRelativeSlot(slot, children[slot], 0)
        else:
            getattr(builder, f"Prepend{field.dtype.name.title()}Slot")(slot, field.item(), None)
    return builder.EndObject()


def _finish(root, identifier=None):
    builder = flatbuffers.Builder()
    finish = builder.FinishSizePrefixed if identifier else builder.Finish
    finish(_add(builder, root), identifier)
    return bytes(builder.Output())


class Graph:
    """A graph in format v1, with the long header or the short one of old releases."""

    def __init__(self, old=False):
        self.old, self.operators, self.weights, self.variables = old, [], b"", 0
        self.shared = 0

    def add(self, name, *inputs, tag=0, table=None, outputs=1, slots=None):
        """Gives the number of the first output. `name` has its version, as in "LocalV2"."""
        hashed = name.rstrip("1234").removesuffix("V") if self.old else name + "\0"
        operator = {
            0: u64(xxhash.xxh64_intdigest(hashed.encode(), 20160701)),
            3: np.array(inputs, u32),
        }
        if tag:
            operator |= {1: u8(tag), 2: table or {}}
        self.operators.append(operator | (slots or {}))
        self.variables += outputs
        return self.variables - outputs

    def _tensor(self, array, stored):
        self.weights += array.tobytes() if stored else b""
        return {
            1: np.array(array.shape, u32),
            2: _ANY_DEVICE,
            3: {0: np.int8(_TYPE_CODES[array.dtype.name])},
            4: u32(array.nbytes if stored else 0),
        }

    def input(self, name, array):
        tensor = {0: name} | self._tensor(array, stored=False)
        return self.add("Host2DeviceCopy", tag=63, slots={7: [tensor]})

    def constant(self, *arrays, kind="ImmutableTensor", blobs=()):
        self.shared += 0 if kind == "ImmutableTensor" else len(arrays)
        slots = {7: [self._tensor(a, stored=True) for a in arrays], 9: [{0: b} for b in blobs]}
        return self.add(kind, outputs=len(arrays), slots=slots)

    def finish(self, **outputs):
        numbers = [self.add("Identity", v, tag=1, slots={5: [name]}) for name, v in outputs.items()]
        root = {0: u32(801100 if self.old else 101300), 1: u64(1), 2: u32(self.shared)}
        root[3] = self.operators
        root[4] = np.array([(number, number) for number in numbers], u32)
        header = b"MGBS" + bytes(4) if self.old else b"MGBC" + bytes(12)
        return header + struct.pack("<Q", len(self.weights)) + self.weights + _finish(root, b"mgb1")


def package(model, cipher="NONE", info=_INFO, info_cipher="NONE"):
    entry = {
        0: {0: "model", 1: info_cipher, 2: "LITE_default", 3: cipher},
        1: {0: info},
        2: {0: model},
    }
    return b"packed_model" + _finish({0: [entry]})
