"""The scripts for Android and iOS, with stand-ins for the tools that need an NDK or a Mac."""

import io
import itertools
import json
import os
import subprocess
import sys
import tarfile
import zipfile
from xml.etree import ElementTree

import pytest

# Each notes its arguments, and leaves what the real one would.
STAND_INS = {
    "cmake": """case $1 in
        --build) mkdir -p "$2" && echo "$2" > "$2/libtiercel_lite.a" ;;
        --install) lib=install/${2#build/}/lib
            mkdir -p "$lib" && echo "$2" > "$lib/libtiercel_jni.so" ;;
        esac""",
    "xcodebuild": 'for last; do :; done; mkdir "$last"',
}


@pytest.fixture
def package(tmp_path):
    with tarfile.open(os.environ["TIERCEL_SOURCE"]) as archive:
        archive.extractall(tmp_path / "a folder", filter="data")
    (only,) = (tmp_path / "a folder").iterdir()
    return only


@pytest.fixture
def run_script(run, package, tmp_path):
    """Gives the commands that the stand-ins were called with."""
    tools, log = tmp_path / "tools", tmp_path / "log"
    tools.mkdir()
    for name, body in STAND_INS.items():
        (tools / name).write_text(f'#!/bin/sh\necho {name} "$@" >> "{log}"\n{body}\n')
        (tools / name).chmod(0o755)
    env = os.environ | {"PATH": f"{tools}:{os.environ['JAVA_HOME']}/bin:{os.environ['PATH']}"}

    def run_and_list(*command):
        run(*command, cwd=tmp_path, env=env)
        calls = log.read_text().splitlines()
        presets = json.loads((package / "CMakePresets.json").read_text())["configurePresets"]
        used = {call.split()[2] for call in calls if call.startswith("cmake --preset")}
        assert used <= {preset["name"] for preset in presets}
        return calls

    return run_and_list


def test_cmake_accepts_the_presets(run, package):
    variables = json.loads(os.environ["TIERCEL_TOOLCHAINS"])["clang"]["variables"]
    listing = run("cmake", "--list-presets", cwd=package, env=os.environ | variables)
    assert all(f'"{name}"' in listing for name in ("android-arm64-v8a", "ios", "ios-simulator"))


def test_the_aar_has_androids_layout(run_script, package, tmp_path):
    (tmp_path / "ndk/build/cmake").mkdir(parents=True)
    (tmp_path / "ndk/build/cmake/android.toolchain.cmake").touch()
    script = package / "java/make_aar.py"
    options = ["--ndk", "ndk", "--text", "text", "--models", "a.tier", "b.tier"]
    calls = run_script(sys.executable, script, *options)
    assert f"-DTIERCEL_TEXT=True -DCMAKE_PREFIX_PATH={tmp_path}/text/arm64-v8a " in calls[0]
    assert calls[0].endswith(f"-DTIERCEL_MODELS={tmp_path}/a.tier;{tmp_path}/b.tier")

    aar = zipfile.ZipFile(package / "install/tiercel.aar")
    libraries = {abi: f"jni/{abi}/libtiercel_jni.so" for abi in ("arm64-v8a", "x86_64")}
    others = {"AndroidManifest.xml", "R.txt", "classes.jar", "proguard.txt"}
    assert {*aar.namelist()} == {*others, *libraries.values(), "THIRD_PARTY_NOTICES.txt"}
    for abi, name in libraries.items():
        assert aar.read(name).decode() == f"build/android-{abi}\n"
    assert "." in ElementTree.fromstring(aar.read("AndroidManifest.xml")).attrib["package"]
    jar = zipfile.ZipFile(io.BytesIO(aar.read("classes.jar")))
    assert "tiercel/Model$Options.class" in jar.namelist()
    java_8 = 52
    assert {jar.read(name)[7] for name in jar.namelist()} == {java_8}


def test_a_missing_ndk_is_named(package):
    command = [sys.executable, package / "java/make_aar.py", "--ndk", package]
    assert "the NDK's folder" in subprocess.run(command, capture_output=True, text=True).stderr


def test_the_swift_package_has_a_library_for_each_system(run_script, package, tmp_path):
    calls = run_script(package / "apple/make_xcframework.sh", "my model.tier")
    assert calls[0] == f"cmake --preset ios -DTIERCEL_MODELS={tmp_path}/my model.tier"
    words = calls[-1].split()
    libraries, headers = (
        [package / path for flag, path in itertools.pairwise(words) if flag == wanted]
        for wanted in ("-library", "-headers")
    )
    assert [path.read_text().split()[0] for path in libraries] == [
        f"build/{name}" for name in ("ios", "ios-simulator", "macos")
    ]
    assert {"module.modulemap", "tiercel.h"} <= {path.name for path in headers[0].glob("tiercel/*")}
    made = {path.name for path in (package / "install/Tiercel").iterdir()}
    assert made == {"Package.swift", "Tiercel.xcframework", "THIRD_PARTY_NOTICES.txt"}
