"""`device="vulkan"` through the Python package and the command line."""

import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx.parser
import onnxruntime
import pytest

import tiercel
from test.zoo import llama_folder, tiny, tiny_chat
from test.zoo.engines import FP32_TOLERANCE, command_line, relative_error
from test.zoo.packed import PackedDecoder

DIGITS = Path(__file__).parents[2] / "examples/digits"
# What `tiercel diff` allows.
TOLERANCES = {"fp32": FP32_TOLERANCE, "fp16": 0.02}
DOUBLE = "(float[n] x) => (float[n] y) { y = Add(x, x) }"


def load(graph, **options):
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 21]> g {graph}')
    return tiercel.load(model.SerializeToString(), **({"device": "vulkan"} | options))


def cli(*arguments, exit_code=0, **variables):
    command = [command_line(), *map(str, arguments), "--device", "vulkan"]
    env = os.environ | variables
    process = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
    assert process.returncode == exit_code, process.stdout + process.stderr
    return process.stderr if exit_code else process.stdout


@pytest.mark.parametrize("zero", [0.0, -0.0])
def test_dividing_by_a_constant_zero_gives_infinities(zero):
    model = load(f"(float[3] x) => (float[3] y) <float z = {{{zero}}}> {{ y = Div(x, z) }}")
    x = np.array([2, -2, 0], np.float32)
    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(model.run({"x": x})["y"], x / np.float32(zero))


@pytest.mark.parametrize("precision", TOLERANCES)
@pytest.mark.parametrize("make", [tiny.resnet, tiny.mobilenet, tiny.vit, tiny.bert, tiny.decoder])
def test_networks_run_wholly_on_the_gpu(make, precision):
    source, inputs = make()
    expected = onnxruntime.InferenceSession(source.SerializeToString()).run(None, inputs)
    session = tiercel.load(
        source.SerializeToString(), device="vulkan", precision=precision
    ).session()
    for _ in range(3):  # A plan is run, then recorded, then replayed.
        found = session.run(inputs).values()
        assert max(map(relative_error, found, expected)) <= TOLERANCES[precision]
    assert {step.device for step in session.steps} == {"vulkan:0"}


# A key that rounds the other way moves by a thousandth, and with 4-bit weights the CPU rounds its
# inputs to 8 bits.
@pytest.mark.parametrize(("method", "tolerance"), [(None, 1e-3), ("int4", 0.02)])
def test_a_decoder_keeps_its_pages_on_the_gpu(tmp_path, method, tolerance):
    folder, path = llama_folder.write(tmp_path, llama_folder.TINY), tmp_path / "model.tier"
    tiercel.quantize(folder, path, method=method) if method else tiercel.convert(folder, path)
    on_cpu = PackedDecoder(tiercel.load(path), pages=4)
    decoder = PackedDecoder(tiercel.load(path, device="vulkan"), pages=4)
    for tokens in [{"a": range(63), "b": [5, 6]}, {"a": [1]}, {"a": [2]}, {"a": [3], "b": [4]}]:
        assert relative_error(decoder.step(tokens), on_cpu.step(tokens)) <= tolerance
        assert {step.device for step in decoder.session.steps} == {"vulkan:0"}
    inputs = decoder.inputs({"a": [1]}, all_rows=False)
    with pytest.raises(tiercel.InvalidArgumentError, match="index 7"):
        decoder.session.run(inputs | {"page_table": np.full((1, 4), 7, np.int32)})


def test_a_generator_chooses_the_cpus_tokens(tmp_path):
    tiny_chat.write_decoder(tmp_path, llama_folder.TINY)
    prompt = "A prompt that is long enough to fill more than one page of the cache of keys."
    on_cpu, on_gpu = (
        tiercel.Generator(tmp_path, device=device, cache_tokens=256).generate(
            prompt, max_tokens=8, temperature=1, seed=1
        )
        for device in ("cpu", "vulkan")
    )
    assert on_gpu.tokens == on_cpu.tokens and len(set(on_cpu.tokens)) > 1


def test_other_operators_run_on_the_host_and_the_plan_shows_it():
    graph = "(float[2, 2] x) => (float y) { a = Add(x, x) b = Det(a) y = Neg(b) }"
    session = load(graph).session()
    assert session.run({"x": [[1, 2], [3, 4]]})["y"] == 8
    assert [step.device for step in session.steps] == ["vulkan:0", "cpu", "vulkan:0"]


def test_an_index_out_of_range_is_an_error_and_the_session_goes_on():
    session = load("(float[3] x, int64[2] i) => (float[2] y) { y = Gather(x, i) }").session()
    with pytest.raises(tiercel.InvalidArgumentError, match=str(2**32)):
        session.run({"x": [1, 2, 3], "i": [0, 2**32]})
    assert session.run({"x": [1, 2, 3], "i": [-1, 0]})["y"].tolist() == [3, 1]


def test_many_threads_share_a_model():
    model = load(DOUBLE)

    def work(size):
        x = np.arange(size, dtype=np.float32)
        np.testing.assert_array_equal(model.run({"x": x})["y"], 2 * x)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, [0, 1, 7, 5000] * 10))


def test_a_forked_child_gets_an_error():
    model = load(DOUBLE)
    model.run({"x": [1]})
    if (child := os.fork()) == 0:
        try:
            model.run({"x": [1]})
        except tiercel.Error as error:
            del model
            os._exit(0 if "forked" in str(error) else 2)
        finally:
            os._exit(1)
    assert os.waitpid(child, 0)[1] == 0
    assert model.run({"x": [1]})["y"] == 2


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"device": "vulkan:99"}, "no such GPU"),
        ({"device": "vulkan:-1"}, "expected the device"),
        ({"device": "vulkan:"}, "expected the device"),
        ({"precision": "bf16"}, "vulkan:0 cannot compute in bf16"),
    ],
)
def test_what_is_not_there_is_an_error(options, words):
    with pytest.raises(tiercel.Error, match=words):
        load(DOUBLE, **options)


def test_without_a_driver_it_is_an_error(tmp_path):
    nothing = str(tmp_path / "nothing.json")
    message = cli("bench", DIGITS / "digits.onnx", exit_code=1, VK_DRIVER_FILES=nothing)
    assert "cannot use vulkan:0" in message and "no Vulkan driver is installed" in message


def test_without_a_usable_loader_it_is_an_error(tmp_path):
    (tmp_path / "libvulkan.so.1").touch()
    message = cli("bench", DIGITS / "digits.onnx", exit_code=1, LD_LIBRARY_PATH=str(tmp_path))
    assert "cannot use vulkan:0" in message and "the Vulkan loader is not installed" in message


def test_a_bad_setting_is_named():
    message = cli("bench", DIGITS / "digits.onnx", exit_code=1, TIERCEL_VULKAN_SUBGROUPS="no")
    assert "TIERCEL_VULKAN_SUBGROUPS" in message


def test_the_command_line(tmp_path):
    model, cache = DIGITS / "digits.onnx", {"TIERCEL_VULKAN_CACHE": str(tmp_path / "cache")}
    seven = DIGITS / "samples/seven.png"
    assert (
        "seven"
        in cli("run", model, seven, "--labels", DIGITS / "labels.txt", "--top=1", **cache).split()[
            1:
        ]
    )
    assert list((tmp_path / "cache").iterdir())
    cli("check", model, seven, "--strict", **cache)
    cli("diff", model, seven, "--precision=fp16", **cache)
    plan = json.loads(cli("inspect", model, seven, "--json", **cache))
    report = json.loads(cli("bench", model, seven, "--runs=2", "--profile", "--json", **cache))
    assert {step["device"] for step in plan["steps"] + report["steps"]} == {"vulkan:0"}
    assert all(step["ms"] > 0 for step in report["steps"])


def test_tuning_keeps_the_answer(tmp_path, monkeypatch):
    monkeypatch.setenv("TIERCEL_VULKAN_CACHE", str(tmp_path / "cache"))
    graph = "g (float[40, 40] x) => (float[40, 40] y) { y = MatMul(x, x) }"
    path = tmp_path / "model.onnx"
    onnx.save(onnx.parser.parse_model('<ir_version: 10, opset_import: ["": 21]>' + graph), path)
    cli("bench", path, "--tune", "--runs=1")
    x = np.arange(1600, dtype=np.float32).reshape(40, 40) % 7
    np.testing.assert_array_equal(tiercel.load(path, device="vulkan").run({"x": x})["y"], x @ x)
