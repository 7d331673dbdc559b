"""Gathers the licences of the libraries that are compiled into, or shipped with, what is staged.

There is no list to keep: Bazel says which installed files a target uses, and conda's records say
which package each came from.
"""

import functools
import json
import re
import shutil
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import bazel
import environments
from shell import DevError

FILE_NAME = "THIRD_PARTY_NOTICES.txt"

_RULE = "=" * 80
_LICENCE = re.compile(r"(^share/licenses/|^share/doc/.*/README\.ijg$|/NOTICE[^/]*$)")
_OPENING_COMMENTS = re.compile(r"\s*((/\*.*?\*/\s*)+|(//[^\n]*\n)+)", re.S)
_NANOBIND = "lib/python3.12/site-packages/nanobind"
# The folders of @deps that other environments fill (see build_rules/repositories.bzl), each with
# its environment and a file of its package.
_LINKED_FOLDERS = {
    "boost": ("server", "include/boost/version.hpp"),
    "nanobind": ("bindings", f"{_NANOBIND}/__init__.py"),
    "prometheus": ("server", "include/prometheus/registry.h"),
    "python3.11": ("python", "include/python3.11/Python.h"),
    "python3.12": ("bindings", "include/python3.12/Python.h"),
    "spirv": ("vulkan", "include/spirv/unified1/spirv.hpp"),
    "vk_video": ("vulkan", "include/vulkan/vulkan_core.h"),
    "vulkan": ("vulkan", "include/vulkan/vulkan_core.h"),
}
_ONNX_SCHEMA = "onnx/onnx-ml.proto"
_GCC_TERMS = "share/licenses/gcc/RUNTIME.LIBRARY.EXCEPTION"
# Libraries whose only notice, in the package that holds them, opens one of their headers.
_ROBIN_MAP = "ext/robin_map/include/tsl/robin_map.h"
_NOTICES_IN_HEADERS = {
    "include/utf8_validity.h": ("utf8_range, a part of Protobuf", "include/utf8_validity.h"),
    "text/include/pcre2.h": ("pcre2 licence, from its header", "include/pcre2.h"),
    f"nanobind/{_ROBIN_MAP}": ("robin-map, a part of nanobind", f"{_NANOBIND}/{_ROBIN_MAP}"),
}


@dataclass(frozen=True, order=True)
class _Notice:
    title: str
    text: str


@functools.cache
def _owners(environment: str) -> dict[str, dict[str, Any]]:
    """Gives the record of the package that installed each file."""
    paths = environments.ensure(environment).glob("conda-meta/*.json")
    records = [json.loads(path.read_text()) for path in paths]
    return {file: record for record in records for file in record["files"]}


def _joined(files: Iterable[Path]) -> str:
    return "\n\n".join(file.read_text(errors="replace") for file in sorted(files) if file.is_file())


def _package_info(record: dict[str, Any]) -> Path:
    """Installing leaves a package's licences in a cache that is not ours, so this keeps a copy."""
    unpacked = Path(record["extracted_package_dir"])
    kept = environments.CACHE / "package-info" / unpacked.name
    if not (kept / "copied").exists():
        if not unpacked.is_dir():
            raise DevError(f"{unpacked} is gone; delete {environments.CACHE} to install it again")
        unwanted = shutil.ignore_patterns("recipe", "test*", "paths.json")
        shutil.copytree(unpacked / "info", kept, ignore=unwanted, dirs_exist_ok=True)
        (kept / "copied").touch()
    return kept


def _of_package(environment: str, record: dict[str, Any]) -> _Notice:
    prefix, info = environments.ensure(environment), _package_info(record)
    installed = [prefix / file for file in record["files"] if _LICENCE.search(file)]
    text = _joined([*info.glob("licenses/**/*"), *installed])
    if not text:
        raise DevError(f"the package {record['name']} has no licence to ship")
    about = json.loads((info / "about.json").read_text())
    title = f"{record['name']} {record['version']}"
    source = about.get("dev_url") or about.get("home")
    return _Notice(f"{title}\nSource: {source}" if source else title, text)


def _of_onnx() -> _Notice:
    (info,) = environments.ensure("python").glob("lib/python3.11/site-packages/onnx-*.dist-info")
    return _Notice(info.stem.replace("-", " "), _joined(info.glob("licenses/**/*")))


def _of_header(title: str, header: Path) -> _Notice:
    comment = _OPENING_COMMENTS.match(header.read_text(errors="replace"))
    if comment is None:
        raise DevError(f"{header} does not start with a notice")
    return _Notice(title, comment[0].strip())


def _of_libraries(labels: Sequence[str], flags: Sequence[str]) -> set[_Notice]:
    used = bazel.source_files(labels, flags)
    notices = set()
    packages = {}
    for file in (label.removeprefix("@deps//:") for label in used if label.startswith("@deps//:")):
        if file == _ONNX_SCHEMA:
            notices.add(_of_onnx())
            continue
        environment, owned = _LINKED_FOLDERS.get(file.partition("/")[0], ("native", file))
        if file.startswith(("ciphers/", "text/")):
            environment, owned = file.split("/", 1)
        if file in _NOTICES_IN_HEADERS:
            title, header = _NOTICES_IN_HEADERS[file]
            notices.add(_of_header(title, environments.ensure(environment) / header))
        if (record := _owners(environment).get(owned)) is None:
            raise DevError(f"no package owns {file}, so its licence is unknown")
        packages[environment, record["name"]] = environment, record
    cuda = environments.find_cuda()
    if cuda and any(label.startswith("@cuda//") for label in used):
        for name, header in [("CUDA", "cuda.h"), ("cuDNN", "cudnn_graph.h")]:
            notices.add(_of_header(f"NVIDIA's {name} headers", cuda / "include" / header))
    return notices | {_of_package(*package) for package in packages.values()}


def _write(path: Path, notices: Iterable[_Notice]) -> None:
    sections = (f"\n{_RULE}\n{n.title}\n{_RULE}\n\n{n.text.rstrip()}\n" for n in sorted(notices))
    opening = "Tiercel includes the software below, under the terms that follow each name.\n"
    path.write_text(opening + "".join(sections))


def write_without_gcc(path: Path, labels: Sequence[str], licences: Mapping[str, Path]) -> None:
    """Writes the notices for another compiler's build. `licences` are its own, by their titles."""
    others = {_Notice(title, file.read_text()) for title, file in licences.items()}
    _write(path, others | _of_libraries(labels, ()))


def write(path: Path, labels: Sequence[str], flags: Sequence[str] = ()) -> None:
    """Writes the notices for targets built with `flags`. Each has parts of GCC's runtime."""
    environment = "arm64" if bazel.ARM64 in flags else "native"
    gcc = _of_package(environment, _owners(environment)[_GCC_TERMS])
    notices = {
        _Notice(f"libstdc++ and libgcc, from {gcc.title}", gcc.text),
        *_of_libraries(labels, flags),
    }
    _write(path, notices)
