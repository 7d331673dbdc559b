"""The WebAssembly build, in Node and in headless Chromium."""

import gzip
import json
import os
import queue
import shutil
import subprocess
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest

from test.browser import CHROMIUM, OFFLINE, needs_chromium
from test.packages import cases, small_models

NODE = os.environ["TIERCEL_NODE"]
IMPORTS = 'import {load} from "./tiercel.js"; import {runCases} from "./run_cases.mjs";'

# Strokes on a grid of 10 by 10.
DRAWINGS = {
    0: [[(5, 1), (3, 2), (2.5, 5), (3, 8), (5, 9), (7, 8), (7.5, 5), (7, 2), (5, 1)]],
    1: [[(5, 1), (5, 9)]],
    2: [[(3, 2.5), (4, 1), (6, 1), (6.5, 3), (5, 6), (3, 9), (7.5, 9)]],
    3: [[(3, 1.5), (5, 1), (6.5, 2.5), (4.5, 4.7), (7, 6.5), (6, 8.7), (3, 8.7)]],
    4: [[(5, 1), (2.5, 6), (7.5, 6)], [(6.5, 3), (6, 9)]],
    5: [[(7, 1), (3.5, 1), (3, 4.5), (6, 4.5), (7, 6.5), (6, 8.7), (3, 8.7)]],
    6: [[(6, 1), (4, 3), (3, 6.5), (4, 9), (6.5, 8.7), (7, 6.5), (5.5, 5.3), (3.3, 6.3)]],
    7: [[(3, 1), (7, 1), (4.5, 9)], [(3.5, 5), (7.5, 5)]],
    8: [[(5, 1), (3, 2.5), (5, 5), (7, 7.3), (5, 9), (3, 7.3), (5, 5), (7, 2.5), (5, 1)]],
    9: [[(7, 2), (5, 1), (3, 2.5), (4.5, 4.7), (7, 4), (7, 2), (7, 7), (6, 9), (3.5, 8.7)]],
}
DRAW = """
const answer = document.querySelector("#answer");
while (answer.value.startsWith("Loading")) await new Promise((done) => setTimeout(done, 20));
const canvas = document.querySelector("canvas");
const box = canvas.getBoundingClientRect();
const send = (type, [x, y]) => canvas.dispatchEvent(new PointerEvent(
  type, {clientX: box.left + 28 * x, clientY: box.top + 28 * y, bubbles: true}));
const answers = DRAWINGS.map((strokes) => {
  document.querySelector("button").click();
  for (const stroke of strokes) {
    stroke.forEach((point, i) => send(i ? "pointermove" : "pointerdown", point));
    send("pointerup", stroke.at(-1));
  }
  return answer.value;
});
report(JSON.stringify(answers));
""".replace("DRAWINGS", json.dumps([*DRAWINGS.values()]))
REPORTING = """<script>
const report = (body) => fetch("report", {method: "POST", body});
addEventListener("error", (event) => report(`error: ${event.message}`));
</script>"""


@pytest.fixture(params=["wasm", "wasm-threads"])
def target(request):
    return request.param


@pytest.fixture
def site(checkout, tmp_path, target):
    folder = shutil.copytree(checkout / "dist" / target / "web", tmp_path / "site")
    for script in Path(__file__).parent.glob("runners/*.mjs"):
        shutil.copy(script, folder)
    return folder


def browse(site, page, script, isolated=False):
    """Serves `page` with `script` added, and gives what that passes to `report`."""
    (site / "test.html").write_text(f'{page}{REPORTING}<script type="module">{script}</script>')
    reports = queue.Queue()

    class Handler(SimpleHTTPRequestHandler):
        def end_headers(self):
            if isolated:
                self.send_header("Cross-Origin-Opener-Policy", "same-origin")
                self.send_header("Cross-Origin-Embedder-Policy", "require-corp")
            super().end_headers()

        def do_POST(self):
            reports.put(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(204)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=site)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}/test.html"
        profile = f"--user-data-dir={site.parent}/profile"
        with subprocess.Popen([CHROMIUM, *OFFLINE, profile, address]) as browser:
            try:
                report = reports.get(timeout=300)
            finally:
                browser.terminate()
                server.shutdown()
    assert not report.startswith(b"error: "), report
    return report


def test_the_download_is_small(site):
    files = [*site.glob("tiercel*.js"), site / "tiercel_runtime.wasm"]
    assert sum(len(gzip.compress(file.read_bytes())) for file in files) <= 400_000


def test_models_give_their_results_in_node(run, site, all_cases):
    cases.write(all_cases, site)
    script = f"""{IMPORTS} import fs from "node:fs";
        const read = (name) => new Uint8Array(fs.readFileSync(name)).buffer;
        const results = await runCases(load, read);
        fs.writeFileSync("results", new Uint8Array(await results.arrayBuffer()));"""
    (site / "main.mjs").write_text(script)
    run(NODE, "main.mjs", cwd=site)
    cases.check(all_cases, site)


def test_the_api(run, site):
    small_models.write(site)
    run(NODE, "api_test.mjs", cwd=site)


def test_threads_in_node(run, site, target):
    weights = {"w": np.random.default_rng(0).random((512, 512), np.float32)}
    graph = "g (float[n, 512] x) => (float[n, 512] y) { y = MatMul(x, w) }"
    cases.converted(site, "product", graph, weights)
    run(NODE, "threads_test.mjs", target, cwd=site)


@needs_chromium
@pytest.mark.parametrize("isolated", [False, True])
def test_only_an_isolated_page_has_threads(site, target, isolated):
    small_models.write(site)
    script = """const model = await load("fill.tier", {threads: 64});
        const x = {data: Float32Array.of(3), shape: [1]};
        const {y} = model.run({x, sizes: {data: BigInt64Array.of(4096n, 4096n), shape: [2]}});
        model.close();
        report(JSON.stringify([model.threads, y.data.every((value) => value === 3)]));"""
    report = json.loads(browse(site, "<!doctype html>", IMPORTS + script, isolated))
    assert report == [64 if isolated and target == "wasm-threads" else 1, True]


@needs_chromium
def test_models_give_their_results_in_chromium(site, all_cases):
    cases.write(all_cases, site)
    script = "report(await runCases(load, async (name) => (await fetch(name)).arrayBuffer()));"
    (site / "results").write_bytes(browse(site, "<!doctype html>", IMPORTS + script, True))
    cases.check(all_cases, site)


@needs_chromium
def test_the_page_reads_drawn_digits(site):
    answers = json.loads(browse(site, (site / "index.html").read_text(), DRAW))
    assert answers == [f"It reads {digit}" for digit in DRAWINGS]
