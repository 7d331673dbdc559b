"""ONNX Runtime's exception classes. What the stand-in raises is also Tiercel's own class."""

import contextlib
from collections.abc import Iterator

import tiercel


class _Status(tiercel.Error, RuntimeError):
    """ONNX Runtime reports the failures of an IOBinding as RuntimeErrors."""


class Fail(_Status): ...


class InvalidArgument(_Status, tiercel.InvalidArgumentError): ...


class NoSuchFile(_Status, tiercel.FileError): ...


class NoModel(_Status): ...


class EngineError(_Status): ...


class RuntimeException(_Status): ...


class InvalidProtobuf(_Status, tiercel.InvalidModelError): ...


class ModelLoaded(_Status): ...


class NotImplemented(_Status, tiercel.UnsupportedError): ...


class InvalidGraph(_Status, tiercel.InvalidModelError): ...


class EPFail(_Status, tiercel.DeviceError): ...


class ModelLoadCanceled(_Status): ...


class ModelRequiresCompilation(_Status): ...


class NotFound(_Status): ...


# ONNX Runtime divides each of these among several classes, so a handler for any of them applies.
class InvalidModel(InvalidProtobuf, InvalidGraph, Fail): ...


class Unsupported(NotImplemented, Fail): ...


class InvalidInput(InvalidArgument, RuntimeException, Fail): ...


class OutOfMemory(RuntimeException, Fail, tiercel.OutOfMemoryError): ...


class Terminated(Fail, tiercel.CancelledError): ...


class Internal(RuntimeException, tiercel.InternalError): ...


_TRANSLATIONS: dict[type[tiercel.Error], type[_Status]] = {
    tiercel.InvalidArgumentError: InvalidInput,
    tiercel.InvalidModelError: InvalidModel,
    tiercel.UnsupportedError: Unsupported,
    tiercel.FileError: NoSuchFile,
    tiercel.OutOfMemoryError: OutOfMemory,
    tiercel.DeviceError: EPFail,
    tiercel.CancelledError: Terminated,
    tiercel.InternalError: Internal,
}


def translate(error: tiercel.Error) -> tiercel.Error:
    kind = _TRANSLATIONS.get(type(error))
    return error if kind is None else kind(*error.args)


@contextlib.contextmanager
def translated() -> Iterator[None]:
    try:
        yield
    except tiercel.Error as error:
        raise translate(error) from None
