#!/usr/bin/env python3
"""Builds Tiercel's Android library, from the source package. It needs CMake, Ninja and a JDK."""

import argparse
import io
import os
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

JAVA = Path(__file__).resolve().parent
PACKAGE = JAVA.parent
ABIS = ["arm64-v8a", "x86_64"]
LIBRARY = "libtiercel_jni.so"
NOTICES = "THIRD_PARTY_NOTICES.txt"


def build_library(abi: str, ndk: Path, models: list[Path], text: Path | None) -> Path:
    preset = f"android-{abi}"
    selection = ";".join(str(model.resolve()) for model in models)
    options = [f"-DTIERCEL_TEXT={text is not None}"]
    if text:
        # The AAR holds one library, so the two must be static.
        options.append(f"-DCMAKE_PREFIX_PATH={text.resolve() / abi}")
        for name, file in [("PCRE2", "libpcre2-8.a"), ("UTF8PROC", "libutf8proc.a")]:
            options.append(f"-DTIERCEL_{name}_LIBRARY={text.resolve() / abi / 'lib' / file}")
    for arguments in [
        ["--preset", preset, *options, f"-DTIERCEL_MODELS={selection}"],
        ["--build", f"build/{preset}"],
        ["--install", f"build/{preset}", "--strip"],
    ]:
        env = {**os.environ, "ANDROID_NDK_HOME": str(ndk.resolve())}
        subprocess.run(["cmake", *arguments], cwd=PACKAGE, env=env, check=True)
    return PACKAGE / "install" / preset / "lib" / LIBRARY


def build_jar() -> bytes:
    jar = io.BytesIO()
    with tempfile.TemporaryDirectory() as folder, zipfile.ZipFile(jar, "w") as archive:
        sources = sorted(JAVA.glob("tiercel/*.java"))
        subprocess.run(
            ["javac", "--release", "8", "-Xlint:-options", "-d", folder, *sources], check=True
        )
        for path in sorted(Path(folder).rglob("*.class")):
            archive.write(path, path.relative_to(folder).as_posix())
    return jar.getvalue()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--ndk",
        type=Path,
        default=os.environ.get("ANDROID_NDK_HOME"),
        help="the NDK's folder (default: $ANDROID_NDK_HOME)",
    )
    parser.add_argument("--abis", nargs="+", choices=ABIS, default=ABIS, help="default: all")
    parser.add_argument(
        "--models", nargs="+", type=Path, default=[], help="keep only these .tier files' kernels"
    )
    parser.add_argument(
        "--text",
        type=Path,
        metavar="FOLDER",
        help="add text generation; FOLDER/ABI is where static PCRE2 and utf8proc are installed",
    )
    options = parser.parse_args()
    if not (PACKAGE / "CMakePresets.json").exists():
        parser.error("run the copy of this script that is in the package of `./dev source`")
    if options.ndk is None or not (options.ndk / "build/cmake/android.toolchain.cmake").exists():
        parser.error("give the NDK's folder, which holds build/cmake, with --ndk")

    jar = build_jar()
    libraries = {
        abi: build_library(abi, options.ndk, options.models, options.text) for abi in options.abis
    }
    target = PACKAGE / "install/tiercel.aar"
    with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as aar:
        for name in ("AndroidManifest.xml", "proguard.txt"):
            aar.write(JAVA / "android" / name, name)
        aar.writestr("R.txt", "")
        aar.writestr("classes.jar", jar)
        aar.write(PACKAGE / NOTICES, NOTICES)
        for abi, library in libraries.items():
            aar.write(library, f"jni/{abi}/{LIBRARY}")
    print(f"wrote {target}")


if __name__ == "__main__":
    try:
        main()
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"make_aar: {error}")
