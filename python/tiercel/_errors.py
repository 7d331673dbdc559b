"""The exceptions, one for each error code of the C API, and checks of simple arguments."""

import numbers
import re
from typing import NoReturn

# Control characters, those that reorder text, and what stands for bytes that are not UTF-8.
_UNPRINTABLE = re.compile(r"[\0-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def _escape(match: re.Match[str]) -> str:
    handler = "surrogateescape" if "\udc80" <= match[0] <= "\udcff" else "surrogatepass"
    return "".join(f"\\x{byte:02x}" for byte in match[0].encode(errors=handler))


def printable(message: str) -> str:
    """Returns a message as the command line shows it, since names come from files of any origin.

    Later lines are indented, so that none passes for the start of another message.
    """
    return re.sub(r"\n(?!  )", "\n  ", _UNPRINTABLE.sub(_escape, message))


class Error(Exception):
    """Any failure that a file or a caller can cause."""

    def __init__(self, *arguments: object) -> None:
        super().__init__(*(printable(a) if isinstance(a, str) else a for a in arguments))


class InvalidArgumentError(Error, ValueError):
    """An option, an input or a buffer is wrong."""


class InvalidModelError(Error):
    """The file is damaged, foreign or breaks its specification."""


class UnsupportedError(Error):
    """The request is valid, but this build or device cannot serve it."""


class FileError(Error, OSError):
    """A file could not be read or written."""


class OutOfMemoryError(Error, MemoryError):
    """Host or device memory ran out, or the model's limit was reached."""


class DeviceError(Error):
    """A GPU, its driver or one of its libraries is missing or failed."""


class CancelledError(Error):
    """`Session.cancel` ended the run."""


class TimedOutError(Error, TimeoutError):
    """The run took longer than `Session.timeout`."""


class InternalError(Error):
    """A fault in Tiercel itself."""


_BY_CODE: dict[int, type[Error]] = {
    1: InvalidArgumentError,
    2: InvalidModelError,
    3: UnsupportedError,
    4: FileError,
    5: OutOfMemoryError,
    6: DeviceError,
    8: CancelledError,
    9: TimedOutError,
}


def raise_error(code: int, message: bytes) -> NoReturn:
    """How the extension reports a failure."""
    raise _BY_CODE.get(code, InternalError)(message.decode(errors="backslashreplace"))


def checked_text(what: str, value: object) -> str:
    """Returns `value` if the C API can take it as a string."""
    if not isinstance(value, str) or not value.isprintable():
        raise InvalidArgumentError(f"{what}: expected a string, found {value!r}")
    return value


def checked_count(what: str, value: object, bits: int = 31) -> int:
    """Returns a positive integer that fits `bits`, or for None the C API's default of zero."""
    if value is None:
        return 0
    if not isinstance(value, numbers.Integral) or not 0 < int(value) < 2**bits:
        raise InvalidArgumentError(f"{what}: expected a positive integer, found {value!r}")
    return int(value)
