"""The crate, built against the archive."""

import os
import re
import shutil

import onnx.parser
import pytest

from test.zoo.tiny_chat import TinyChat, write_encoder

ONES = ", ".join("1" * 300 * 300)
MODELS = {
    "signs": """(float[rows, 2] x) => (float[rows, 2] negated, bool[rows, 2] positive) {
        negated = Neg(x)  positive = Greater(x, negated) }""",
    "echo": """(string[n] text, seq(int64[?]) list, float16[1] half)
        => (string[n] a, seq(int64[?]) b, float16[1] c) {
        a = Identity(text)  b = Identity(list)  c = Neg(half) }""",
    "endless": """(float[1] x) => (float[1] y) <bool yes = {1}> {
        y = Loop("", yes, x) <body = body (int64 i, bool go, float[1] a) => (bool on, float[1] b) {
            on = Identity(go)  b = Neg(a) }> }""",
    "ones": f"""(float[1, 300] x) => (float[1, 300] y) <float[300, 300] w = {{{ONES}}}> {{
        y = MatMul(x, w) }}""",
}


@pytest.fixture
def cargo(run, prefix, tmp_path):
    env = os.environ | {
        "RUSTC_BOOTSTRAP": "1",  # Makes rustdoc compare the error codes of compile_fail tests.
        "LD_LIBRARY_PATH": str(prefix / "lib"),
        "TIERCEL_PREFIX": str(prefix),
        "TIERCEL_TEST_MODELS": str(tmp_path),
    }
    return lambda folder, *arguments: run("cargo", "--offline", *arguments, cwd=folder, env=env)


def test_the_crates_own_tests_pass(run, cargo, copied, prefix, tmp_path):
    for name, graph in MODELS.items():
        model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 21]> g {graph}')
        onnx.helper.set_model_props(model, {"author": "faucon émerillon"})
        onnx.save(model, tmp_path / "model.onnx")
        run(prefix / "bin/tiercel", "convert", tmp_path / "model.onnx", tmp_path / f"{name}.tier")
    printed = cargo(copied("lite/rust"), "test")
    assert re.search(r"refuses_wrong_arguments \.\.\. ok", printed)
    assert re.search(r"misuse.* compile fail \.\.\. ok", printed)


def test_the_text_features_tests_pass(run, cargo, copied, prefix, tmp_path):
    TinyChat(tmp_path / "chat")
    write_encoder(tmp_path / "embed")
    write_encoder(tmp_path / "rank", reranks=True)
    for name in ["chat", "embed", "rank"]:
        run(prefix / "bin/tiercel", "convert", tmp_path / name, tmp_path / f"{name}.tier")
    assert "5 passed" in cargo(copied("lite/rust"), "test", "--features=text", "--test=text")


def test_a_cargo_project_runs_a_model(cargo, copied, digits, tmp_path):
    crate, project = copied("lite/rust"), tmp_path / "classify"
    cargo(tmp_path, "new", "--vcs=none", project)
    cargo(project, "add", "--path", crate)
    shutil.copy(crate / "examples/classify.rs", project / "src/main.rs")
    assert cargo(project, "run", "--", digits) == "7\n"
