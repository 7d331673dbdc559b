"""What is staged carries the licence of each library that is in it."""

import re

import pytest

NAME = "THIRD_PARTY_NOTICES.txt"
# Each library's title, and some words of its own terms.
RUNTIME = {
    "flatbuffers": "Apache License",
    "libhwy": "Redistribution and use",
    "libstdc++": "GCC RUNTIME LIBRARY EXCEPTION",
    "xxhash": "Yann Collet",
}
TOOLS = {
    "cli11": "University of Cincinnati",
    "dlpack": "Apache License",
    "libabseil": "Apache License",
    "libboost-headers": "Boost Software License",
    "libexif": "GNU LESSER GENERAL PUBLIC LICENSE",
    "libjpeg-turbo": "Permission is hereby granted to use, copy, modify",
    "libpng": "PNG Reference Library",
    "libprotobuf": "Google Inc.",
    "libvulkan-headers": "Apache",
    "libutf8proc": "Public Software Group",
    "mbedtls": "Apache License",
    "miniz": "Rich Geldreich",
    "nanobind": "Wenzel Jakob",
    "nlohmann_json": "Niels Lohmann",
    "onnx": "Apache License",
    "pcre2": "University of Cambridge",
    "prometheus-cpp": "Jupp Mueller",
    "python": "PYTHON SOFTWARE FOUNDATION LICENSE",
    "robin-map,": "Thibaut Goetghebuer-Planchon",
    "spirv-headers": "Khronos",
    "utf8_range,": "Google LLC",
    "zlib": "Jean-loup Gailly",
}


def sections_of(path):
    _, *parts = re.split(
        r"^={80}\n(\S+) [^\n]*\n(?:Source: .*\n)?={80}$", path.read_text(), flags=re.M
    )
    return dict(zip(parts[::2], parts[1::2], strict=True))


@pytest.mark.parametrize(
    ("folder", "expected"),
    [("dist", RUNTIME | TOOLS), ("dist/python/tiercel", RUNTIME | TOOLS), ("dist/arm64", RUNTIME)],
)
def test_each_library_has_its_terms(checkout, folder, expected):
    sections = sections_of(checkout / folder / NAME)
    assert [name for name, words in expected.items() if words not in sections.get(name, "")] == []
    assert "gtest" not in sections
    assert ("libprotobuf" in sections) == ("libprotobuf" in expected)
    assert ("NVIDIA's" in sections) == (checkout / folder / "lib/libtiercel_cuda.so").exists()


def test_each_library_that_is_shipped_beside_ours_is_named(checkout):
    titles = " ".join(sections_of(checkout / "dist" / NAME)).replace("abseil", "absl")
    shipped = {re.match(r"lib([a-z]+)", p.name)[1] for p in checkout.glob("dist/lib/tiercel/*")}
    assert shipped
    assert [name for name in shipped if name not in titles] == []
