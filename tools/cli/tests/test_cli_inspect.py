"""`tiercel inspect`, the trace of `bench`, and what reaches a terminal."""

import contextlib
import itertools
import json
import os
import pty
import subprocess
from pathlib import Path

import numpy as np
import pytest


@pytest.mark.parametrize("model", ["m.onnx", "m.tier"])
def test_inspect_shows_ports_weights_and_the_plan(cli, network, model):
    x = network.linear("layer", network.input("x", ["batch", 8]), 8, 4)
    network.save("m.onnx", network.add("Softmax", "y", network.add("Relu", "relu", x)), by="tests")
    cli("convert", "m.onnx")
    report = cli.json("inspect", model, "--dim", "batch=5")
    assert report["inputs"] == [
        {"name": "x", "type": "float32", "shape": ["batch", 8], "optional": False}
    ]
    assert report["metadata"] == {"by": "tests"}
    assert [weight["shape"] for weight in report["graph"]["weights"]] == [[8, 4], [4]]
    product, softmax = report["steps"]
    assert sorted(product["sources"]) == ["layer/bias", "layer/product", "relu"]
    assert (product["device"], product["type"], product["shape"]) == ("cpu", "float32", [5, 4])
    assert product["operations"] == 2 * 5 * 8 * 4
    assert report["graph"]["nodes"][softmax["first_node"]]["producers"] == [product["first_node"]]
    assert [5 * 4 * 4, 0, 1] in [block[1:] for block in report["arena_blocks"]]
    text = cli("inspect", model)
    for words in ("x: float32 batch x 8", "36 elements in 2 tensors", product["kernel"], "relu"):
        assert words in text


def test_the_trace_nests_each_step_in_its_run(cli, encoder):
    sizes = ["--shape", "1x4x32", "--runs", 3]
    report = cli.json("bench", encoder(layers=1), *sizes, "--profile", "--trace", "trace.json")
    events = [
        e for e in json.loads(Path("trace.json").read_text())["traceEvents"] if e["ph"] == "X"
    ]
    runs = [event for event in events if event["cat"] == "run"]
    assert [run["name"] for run in runs] == [
        "Load",
        "First run",
        *3 * ["Run"],
        *3 * ["Profiled run"],
    ]
    last = events[events.index(runs[-1]) + 1 :]
    assert [event["args"]["kernel"] for event in last] == [s["kernel"] for s in report["steps"]]

    def ends(event):
        return round(1000 * event["ts"]), round(1000 * (event["ts"] + event["dur"]))

    for siblings in (runs, last):
        assert all(ends(a)[1] <= ends(b)[0] for a, b in itertools.pairwise(siblings))
    assert (ends(last[0])[0], ends(last[-1])[1]) == ends(runs[-1])


@pytest.mark.parametrize(("command", "option"), [("inspect", "--html"), ("bench", "--trace")])
def test_an_output_never_replaces_an_input(cli, identity, command, option):
    model = identity([1])
    np.save("x.npy", np.float32([1]))
    for path in (model, "x.npy"):
        assert "being read" in cli(command, model, "x=x.npy", option, path, exit_code=2)
    assert "folder" in cli(command, model, "x=x.npy", option, "no/such", exit_code=1)


def test_names_stay_text_and_choose_no_path(cli, hostile, tmp_path):
    model, name = hostile
    np.save("x.npy", np.ones((1, 2, 2), np.float32))
    np.save("wrong.npy", np.ones(3, np.float32))
    outside = set(tmp_path.parent.iterdir())
    commands = [
        ["run", model, "x.npy", "-o", "out.npz"],
        ["bench", model, "x.npy", "--runs", 1, "--profile", "--trace", "trace.json"],
        ["inspect", model, "--html", "page.html"],
        ["check", model, "--disable-kernel", "*"],
        ["diff", model],
    ]
    texts = [cli(*command) for command in commands]
    texts += [cli("bench", model, exit_code=2), cli("run", model, "wrong.npy", exit_code=1)]
    for text in texts:
        assert r"%n\x1b]0;x\x07\xc2\x9b2J\xe2\x80\xae\x0d" + '"\\é' in text
        assert text.replace("\n", "").isprintable()
    for command in commands:
        assert cli(*command, "--json").replace("\n", "").isprintable()

    assert cli.json("inspect", model)["outputs"][0]["name"] == name
    events = json.loads(Path("trace.json").read_text())["traceEvents"]
    assert any(event["name"].endswith(f" {name}") for event in events)
    page = Path("page.html").read_text()
    assert "<img" not in page
    assert page.count("</script>") == 2
    assert all("/" not in entry for entry in np.load("out.npz").files)
    written = {"x.npy", "wrong.npy", "out.npz", "trace.json", "page.html", model}
    assert {path.name for path in tmp_path.iterdir()} == written
    assert set(tmp_path.parent.iterdir()) == outside


@pytest.mark.parametrize(
    ("arguments", "title"),
    [
        (["bench", "--shape", "1x4x32", "--runs", "3"], "Timing ["),
        (["diff"], "Running the baseline ["),
        (["convert"], "Converting..."),
    ],
)
def test_a_terminal_shows_progress_and_is_left_clean(cli, encoder, arguments, title):
    screen, terminal = pty.openpty()
    line = [cli.program, arguments[0], encoder(layers=1), *arguments[1:], "--json"]
    with subprocess.Popen(line, stdout=subprocess.PIPE, stderr=terminal) as process:
        os.close(terminal)
        shown = b""
        with contextlib.suppress(OSError):  # Once the program has closed its end.
            while block := os.read(screen, 4096):
                shown += block
        assert json.load(process.stdout)
    os.close(screen)
    assert title.encode() in shown
    assert shown.endswith(b"\r\x1b[K")


def test_a_step_lists_only_its_own_sources_along_a_residual_chain(cli, network):
    x = network.add("Conv", "stem", network.input("x", [1, 4, 6, 6]), network.normal(4, 4, 3, 3))
    for i in range(3):
        y = network.add("Conv", f"conv{i}", x, network.normal(4, 4, 1, 1))
        x = network.add("Relu", f"relu{i}", network.add("Add", f"add{i}", y, x))
    steps = cli.json("inspect", network.save("m.onnx", x))["steps"]
    sources = [sorted(step["sources"]) for step in steps if step["op"] == "Conv"]
    assert sources == [["stem"], *([f"add{i}", f"conv{i}", f"relu{i}"] for i in range(3))]
