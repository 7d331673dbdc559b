"""Nothing here can run a program for macOS, so one is only linked."""

import struct


def test_a_program_links(checkout, build_runner):
    program = build_runner("macos-arm64", checkout / "dist/macos-arm64") / "run_cases"
    mach_o, arm64 = 0xFEEDFACF, 0x0100000C
    assert struct.unpack_from("<II", program.read_bytes()) == (mach_o, arm64)
    assert b"@rpath/libtiercel_lite.dylib" in program.read_bytes()
