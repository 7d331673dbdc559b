"""What the runtime costs the program that embeds it."""

import os
import re

import pytest

C_LIBRARY = {"libc.so.6", "libdl.so.2", "libm.so.6", "libpthread.so.0"}
C_LIBRARY |= {"ld-linux-aarch64.so.1", "ld-linux-x86-64.so.2"}
X86_64 = "dist/lib/libtiercel_lite.so"
ARM64 = "dist/arm64/lib/libtiercel_lite.so"
VULKAN = "dist/lib/libtiercel_vulkan.so"


@pytest.mark.parametrize(
    ("library", "limit"), [(X86_64, 2_000_000), (ARM64, 1_200_000), (VULKAN, 1_500_000)]
)
def test_the_runtime_is_small(checkout, library, limit):
    assert (checkout / library).stat().st_size <= limit


@pytest.mark.parametrize("library", [X86_64, ARM64, VULKAN])
def test_the_runtime_needs_only_the_c_library(run, checkout, library):
    dynamic = run(os.environ["READELF"], "--dynamic", checkout / library)
    needed = set(re.findall(r"\(NEEDED\).*\[(.*)\]", dynamic))
    assert {"libc.so.6"} <= needed <= C_LIBRARY
    assert not re.search(r"RPATH|RUNPATH", dynamic)


def test_the_arm64_runtime_suits_16_kb_pages(run, checkout):
    headers = run(os.environ["READELF"], "--file-header", "--segments", "--wide", checkout / ARM64)
    assert "AArch64" in headers
    rows = [line.split() for line in headers.splitlines()]
    alignments = [int(row[-1], 16) for row in rows if row[:1] == ["LOAD"]]
    assert min(alignments) >= 16384
    # The loader protects whole pages, so writable data must not share the last one.
    (relro,) = (row for row in rows if row[:1] == ["GNU_RELRO"])
    assert (int(relro[2], 16) + int(relro[5], 16)) % 16384 == 0
