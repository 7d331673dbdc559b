"""Samples for quantizing, from files or from the caller's arrays."""

from __future__ import annotations

import copy
import numbers
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Sized
from dataclasses import dataclass
from typing import Any, Literal

from tiercel import _native, _values
from tiercel._errors import Error, InvalidArgumentError
from tiercel._files import Path, _encode_path
from tiercel._model import Model
from tiercel._session import checked_mapping

Samples = Path | Iterable[Mapping[str, Any]]
Take = Callable[[dict[str, _native.Tensor]], None]


def _size(what: str, value: object) -> str:
    sides = value if isinstance(value, tuple | list) else () if value is None else (value,)
    if not all(isinstance(side, numbers.Integral) for side in sides):
        raise InvalidArgumentError(
            f"{what}: expected a side or a height and width, found {value!r}"
        )
    return "x".join(map(str, sides))


def _reals(what: str, value: Any) -> tuple[float, ...]:
    items = tuple(value) if isinstance(value, Iterable) else () if value is None else (value,)
    if not all(isinstance(item, numbers.Real) for item in items):
        raise InvalidArgumentError(f"{what}: expected numbers, found {value!r}")
    return tuple(map(float, items))


def _choice(what: str, value: str | None, *choices: str | None) -> str:
    if value not in choices:
        raise InvalidArgumentError(f"{what}: expected one of {choices}, found {value!r}")
    return value or ""


@dataclass(frozen=True, kw_only=True)
class PictureOptions:
    """How an image becomes an input. These are the image options of `tiercel run`.

    Attributes:
        resize: The shorter side, or the height and width. By default just large enough.
        filter: How to resize.
        crop: The centre to cut out then. By default the model's size.
        channel_order: The order that the model takes.
        range: The value of white. By default 1, or 255 for integers.
        mean: Subtracted then: one number, or one for each channel.
        std: Divided by then, likewise.
        layout: By default as the input's shape shows.
    """

    resize: int | tuple[int, int] | None = None
    filter: Literal["bilinear", "bicubic", "nearest"] = "bilinear"
    crop: int | tuple[int, int] | None = None
    channel_order: Literal["rgb", "bgr"] = "rgb"
    range: float | None = None
    mean: float | Sequence[float] | None = None
    std: float | Sequence[float] | None = None
    layout: Literal["nchw", "nhwc"] | None = None

    def _to_native(self) -> _native.PictureOptions:
        if self.range is not None and not (isinstance(self.range, numbers.Real) and self.range > 0):
            raise InvalidArgumentError(f"range: expected a positive number, found {self.range!r}")
        return _native.PictureOptions(
            resize=_size("resize", self.resize),
            crop=_size("crop", self.crop),
            filter=_choice("filter", self.filter, "bilinear", "bicubic", "nearest"),
            channel_order=_choice("channel_order", self.channel_order, "rgb", "bgr"),
            layout=_choice("layout", self.layout, "nchw", "nhwc", None),
            range=float(self.range or 0),
            mean=_reals("mean", self.mean),
            std=_reals("std", self.std),
        )


class SampleSet:
    """Samples that can be gone through more than once."""

    def __init__(self, what: str, samples: Samples, model: Model, pictures: PictureOptions) -> None:
        self._what = what
        self._inputs = {value.name: value for value in model.inputs}
        self._files: _native.SampleFiles | None = None
        self._feeds: Iterable[object] = ()
        self.skipped: tuple[str, ...] = ()
        if isinstance(samples, str | os.PathLike):
            path = _encode_path(what, samples)
            self._files = _native.SampleFiles(model._handle, path, pictures._to_native())
            self._size, self.skipped = len(self._files), tuple(self._files.skipped)
        elif isinstance(samples, Mapping) or not isinstance(samples, Iterable):
            found = type(samples).__name__
            raise InvalidArgumentError(f"{what}: expected a path or dicts of inputs, found {found}")
        else:
            # A generator may fill the same arrays each time.
            once = isinstance(samples, Iterator) or not isinstance(samples, Sized)
            feeds: Any = list(map(copy.deepcopy, samples)) if once else samples
            self._feeds, self._size = feeds, len(feeds)
        if self._size == 0:
            raise InvalidArgumentError(f"{what}: expected at least one sample, found none")

    def __len__(self) -> int:
        return self._size

    def feed(self, take: Take, report: Callable[[int, int], object]) -> None:
        """Hands each sample to `take`. An error names the sample."""
        report(0, self._size)
        for index, (name, sample) in enumerate(self._load()):
            try:
                take(sample)
            except Error as error:
                raise type(error)(f"{name}: {error}") from None
            report(index + 1, self._size)

    def _load(self) -> Iterator[tuple[str, dict[str, _native.Tensor]]]:
        if self._files is not None:
            for index in range(self._size):
                yield self._files.name(index), self._files.load(index)
        for index, feed in enumerate(self._feeds):
            name = f"{self._what}[{index}]"
            inputs = checked_mapping(name, feed).items()
            try:
                borrowed = {
                    k: _values.borrow_input(k, v, self._inputs.get(k), 0) for k, v in inputs
                }
            except InvalidArgumentError as error:
                raise InvalidArgumentError(f"{name}: {error}") from error
            yield name, {key: tensor.handle for key, tensor in borrowed.items()}
