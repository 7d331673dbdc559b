"""The Java API on a desktop JVM, with the library that the source package builds."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

import tiercel
from test.packages import cases, small_models
from test.zoo.tiny_chat import TinyChat

TOOLS = Path(os.environ["JAVA_HOME"]) / "bin"
RUNNERS = Path(__file__).with_name("runners")
(TARGET,) = {"clang", "gcc"} & {*json.loads(os.environ["TIERCEL_TOOLCHAINS"])}
HAS_TEXT = TARGET == "clang"


def methods_of(name):
    return re.findall(r"^  static void (\w+)\(\)", (RUNNERS / f"{name}.java").read_text(), re.M)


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


@pytest.mark.parametrize("name", methods_of("ApiTest"))
def test_the_api(java, name):
    java("ApiTest", name)


@pytest.fixture(scope="module")
def chat(folder):
    """Writes a language model, and the replies that Python gets from it."""
    tiercel.convert(TinyChat(folder / "chat").folder, folder / "chat.tier")
    generator = tiercel.Generator(folder / "chat.tier", threads=1)
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hé 🦅"}]
    sampling = {"temperature": 1.5, "top_k": 30, "top_p": 0.9, "min_p": 0.01, "seed": 2**40}
    replies = {
        "greedy": generator.generate(messages, max_tokens=40, temperature=0),
        "sampled": generator.generate("Once", max_tokens=40, repetition_penalty=1.3, **sampling),
    }
    for name, reply in replies.items():
        (folder / f"{name}.txt").write_bytes(reply.text.encode())
        (folder / f"{name}.tokens").write_text(f"{reply.prompt_tokens} {list(reply.tokens)}")


@pytest.mark.parametrize(
    "name", [name for name in methods_of("TextTest") if (name == "withoutText") != HAS_TEXT]
)
def test_generation(java, chat, name):
    java("TextTest", name)
