"""Lets conda-forge's libraries load on the libstdc++ of GCC 8, as manylinux_2_28 demands.

They import only two newer functions, and each has an older twin. auditwheel only checks versions,
and patchelf cannot drop a library's need for one, so this overwrites the names in place.
"""

import re
from pathlib import Path

import environments
from shell import DevError, output

# Each twin's name and version are no longer than those that they replace.
_TWINS = {
    ("_ZSt28__throw_bad_array_new_lengthv", "GLIBCXX_3.4.29"): (
        "__cxa_throw_bad_array_new_length",
        "CXXABI_1.3.8",
    ),
    # The older one differs only in that pthread_cancel cannot unwind through it.
    ("_ZNSt18condition_variable4waitERSt11unique_lockISt5mutexE", "GLIBCXX_3.4.30"): (
        "_ZNSt18condition_variable4waitERSt11unique_lockISt5mutexE",
        "GLIBCXX_3.4.11",
    ),
}
# What manylinux_2_28 promises.
_NEWEST = {"CXXABI": (1, 3, 11), "GCC": (7, 0, 0), "GLIBC": (2, 28), "GLIBCXX": (3, 4, 24)}


def _symbols(binary: Path) -> set[str]:
    listing = output(environments.native_tool("nm"), "-D", "--format=just-symbols", binary)
    return set(listing.split())


def too_new_imports(binary: Path) -> set[tuple[str, str]]:
    """Returns the name and version of each import that manylinux_2_28 does not promise."""
    listing = output(environments.native_tool("nm"), "-D", "--undefined-only", binary)
    imports = re.findall(rf"(\S+)@({'|'.join(_NEWEST)})_([\d.]+)$", listing, re.M)
    return {
        (name, f"{family}_{number}")
        for name, family, number in imports
        if tuple(map(int, number.split("."))) > _NEWEST[family]
    }


def _elf_hash(name: str) -> bytes:
    value = 0
    for byte in name.encode():
        value = (value << 4) + byte
        value = (value ^ (value >> 24 & 0xF0)) & 0x0FFFFFFF
    return value.to_bytes(4, "little")


def _replace(library: Path, section: str, old: bytes, new: bytes) -> None:
    headers = output(environments.native_tool("readelf"), "--sections", "--wide", library)
    (place,) = re.findall(rf"{re.escape(section)} +\w+ +\w+ +(\w+) +(\w+)", headers)
    start, size = (int(number, 16) for number in place)
    content = bytearray(library.read_bytes())
    if content.count(old, start, start + size) != 1:
        raise DevError(f"expected {old!r} once in {section} of {library}")
    at = content.index(old, start)
    content[at : at + len(old)] = new.ljust(len(old), b"\0")
    library.write_bytes(content)


def use_older_twins(library: Path) -> None:
    for new_import in too_new_imports(library):
        if new_import not in _TWINS:
            raise DevError(f"{library.name} needs {'@'.join(new_import)}, which is too new")
        twin = _TWINS[new_import]
        expected = _symbols(library) - {"@".join(new_import)} | {"@".join(twin)}
        for old, new in zip(new_import, twin, strict=True):
            _replace(library, ".dynstr", f"{old}\0".encode(), new.encode())
        _replace(library, ".gnu.version_r", _elf_hash(new_import[1]), _elf_hash(twin[1]))
        # The linker may have stored another name as the tail of the one that was replaced.
        if spoiled := expected - _symbols(library):
            raise DevError(f"renaming {new_import[0]} in {library} spoiled {sorted(spoiled)}")
