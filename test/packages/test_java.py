"""The Java API on a desktop JVM, with the library that the source package builds."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from test.packages import cases, small_models

TOOLS = Path(os.environ["JAVA_HOME"]) / "bin"
RUNNERS = Path(__file__).with_name("runners")
(TARGET,) = {"clang", "gcc"} & {*json.loads(os.environ["TIERCEL_TOOLCHAINS"])}
API_TESTS = re.findall(r"^  static void (\w+)\(\)", (RUNNERS / "ApiTest.java").read_text(), re.M)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("java")
    small_models.write(folder)
    return folder


@pytest.fixture(scope="module")
def java(run, checkout, folder):
    sources = [*checkout.glob("java/tiercel/*.java"), *RUNNERS.glob("*.java")]
    run(TOOLS / "javac", "-Xlint:all,-restricted,-try", "-Werror", "-d", folder, *sources)
    options = ["-Xcheck:jni", "--enable-native-access=ALL-UNNAMED", "-cp", folder]
    options += ["--add-opens=java.base/java.io=ALL-UNNAMED", "-XX:TieredStopAtLevel=1"]
    options.append(f"-Djava.library.path={checkout}/dist/{TARGET}/lib")

    def run_class(*arguments):
        # -Xcheck:jni only prints most of what it finds.
        printed = run(TOOLS / "java", *options, *arguments, cwd=folder, stderr=subprocess.STDOUT)
        assert printed == ""

    return run_class


def test_models_give_their_results(java, all_cases, folder):
    cases.write(all_cases, folder)
    java("RunCases")
    cases.check(all_cases, folder)


@pytest.mark.parametrize("name", API_TESTS)
def test_the_api(java, name):
    java("ApiTest", name)
