"""Tells whether a module's weights have changed, mostly without reading them.

A tensor's version misses writes through `.data`, and those of batch norm to its statistics. But any
access that could write clears the copy-on-write mark of the storage, which copies nothing if no
other storage shares the memory. So a storage is read again only once its mark has gone.
"""

from __future__ import annotations

import contextlib
import operator
import threading
import weakref
from collections.abc import Sequence

import torch

from tiercel import _native

_is_marked = torch._C._is_cow_tensor
_version = operator.attrgetter("_version")

_lock = threading.Lock()
# As they were when each was marked.
_checksums: weakref.WeakKeyDictionary[torch.UntypedStorage, int] = weakref.WeakKeyDictionary()
# Changes with each new mark, which hides a write from others who watch the same storage.
_epoch = 0


def _checksum_of(values: torch.Tensor) -> int:
    return _native.checksum(values.detach().cpu().contiguous().view(-1).view(torch.uint8))


def _checksum(weight: torch.Tensor) -> int:
    global _epoch
    storage = weight.untyped_storage()
    # NumPy, a mapped file or another process may have this memory too, and write it unseen.
    if not storage.resizable() or (storage.device.type == "cpu" and storage.is_shared()):
        return _checksum_of(weight)
    if not _is_marked(weight) or storage not in _checksums:
        _checksums[storage] = _checksum_of(weight.new_empty(0, dtype=torch.uint8).set_(storage))
        with contextlib.suppress(RuntimeError):  # Some allocators allow no mark.
            torch._lazy_clone(weight.detach())
            _epoch += 1
    return _checksums[storage]


def _places(weights: Sequence[torch.Tensor]) -> list[int]:
    """Asking for `data_ptr` would clear the marks."""
    return [
        *map(torch._C._data_address, weights),
        *map(torch.Tensor.storage_offset, weights),
        *map(_version, weights),
    ]


def _look(weights: Sequence[torch.Tensor]) -> tuple[object, object]:
    """Their values, and what stays the same while nothing can have written to them."""
    with _lock:
        return [(_checksum(w), w.storage_offset()) for w in weights], (_epoch, _places(weights))


class Watch:
    """Remembers the values of some weights, and keeps none of them alive."""

    def __init__(self, weights: Sequence[torch.Tensor]) -> None:
        self._values, self._seen = _look(weights)
        self.has_changed = False  # Once true, it stays so.

    def check(self, weights: Sequence[torch.Tensor]) -> None:
        if all(map(_is_marked, weights)) and self._seen == (_epoch, _places(weights)):
            return
        values, seen = _look(weights)
        if values == self._values:
            self._seen = seen
        else:
            self.has_changed = True
