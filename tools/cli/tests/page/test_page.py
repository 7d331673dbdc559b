"""The page of `tiercel inspect --html`, in headless Chromium."""

import html
import json
import re
import subprocess
from pathlib import Path

import pytest

from test.browser import CHROMIUM, OFFLINE, needs_chromium

pytestmark = needs_chromium

BEFORE = """<script>
const problems = [];
addEventListener("error", (event) => problems.push(event.message));
addEventListener("securitypolicyviolation", (event) => problems.push(event.blockedURI));
</script>"""

AFTER = """<script>{
const all = (selector) => [...document.querySelectorAll(selector)];
const texts = (selector) => all(selector).map((element) => element.textContent);
const click = (selector) => all(selector)[0].dispatchEvent(new Event("click", {bubbles: true}));
const search = (text) => {
  all("#find")[0].value = text;
  all("#find")[0].dispatchEvent(new Event("input"));
};
const seen = (() => { SCRIPT })();
document.body.textContent = JSON.stringify({seen, problems});
}</script>"""


def browse(script, fragment=""):
    """Opens page.html, runs `script` as a user would act, and returns what that returns."""
    page = Path("page.html").read_text().replace("</head>", BEFORE + "</head>")
    driven = Path("driven.html").absolute()
    driven.write_text(page.replace("</body>", AFTER.replace("SCRIPT", script) + "</body>"))
    options = [f"--user-data-dir={Path('profile').absolute()}", "--window-size=1440,900"]
    command = [CHROMIUM, *OFFLINE, *options, "--dump-dom", driven.as_uri() + fragment]
    dom = subprocess.run(command, capture_output=True, text=True, check=True, timeout=300).stdout
    result = json.loads(html.unescape(re.search(r"<body>(.*)</body>", dom, re.DOTALL)[1]))
    assert result["problems"] == []
    return result["seen"]


def test_the_charts_and_both_graphs_show_one_plan(cli, encoder):
    report = cli.json("inspect", encoder(layers=2), "--html", "page.html")
    steps = report["steps"]
    index = max(i for i, step in enumerate(steps) if step["op"] == "Attention")
    seen = browse(
        f"""
        const linked = texts("#details h2");
        const marks = (id) => all(`#${{id}} [data-step]`).length;
        const counts = ["times", "roofline", "arena"].map(marks);
        const heights = all("#times g").map((bar) => bar.getBBox().height);
        click('#times [data-step="{index}"]');
        const clicked = texts("#details h2, #details dd");
        const sources = texts("#before .row.chosen .name");
        search("layer0/relu");
        return {{linked, counts, heights, clicked, sources, found: texts("#after .row.chosen b"),
                 fetched: performance.getEntriesByType("resource").length}};
        """,
        "#step=0",
    )
    assert seen["linked"] == ["Step 0: MatMul"]
    computing = sum(step["operations"] > 0 for step in steps)
    assert seen["counts"] == [len(steps), computing, len(report["arena_blocks"])]
    tallest, slowest = max(seen["heights"]), max(step["ms"] for step in steps)
    shares = [step["ms"] / slowest for step in steps]
    assert [height / tallest for height in seen["heights"]] == pytest.approx(shares, abs=1e-3)
    assert {f"Step {index}: Attention", steps[index]["kernel"], "layer1/softmax"} <= set(
        seen["clicked"]
    )
    assert "layer1/softmax" in seen["sources"]
    assert [label.split()[0] for label in seen["found"]] == ["MatMul"]
    assert seen["fetched"] == 0


def test_five_thousand_nodes_draw_only_the_rows_in_view(cli, network):
    x = network.input("x", [4, 8])
    for i in range(5000):
        x = network.add("Softmax", f"node{i}", x, axis=i % 2)
    report = cli.json("inspect", network.save("m.onnx", x), "--html", "page.html")
    assert len(report["steps"]) == 5000
    seen = browse("""
        search("node4321");
        const [view, row] = all("#after, #after .row.chosen").map((e) => e.getBoundingClientRect());
        return {title: texts("#details h2"), rows: all(".row").length, bars: all("#times g").length,
                visible: row.top >= view.top && row.bottom <= view.bottom};
        """)
    assert (seen["title"], seen["bars"], seen["visible"]) == (["Step 4321: Softmax"], 5000, True)
    assert seen["rows"] < 100


@pytest.mark.parametrize("converted", [False, True])
def test_names_stay_text(cli, hostile, converted):
    model, name = hostile
    if converted:
        model = cli.json("convert", model)["target"]
    cli("inspect", model, "--html", "page.html")
    seen = browse("""
        const ports = texts("#details dd");
        click("#after .row:last-of-type");
        return {ports, sources: texts("#details dd"), images: all("img").length,
                graphs: all(".graph").filter((graph) => graph.clientHeight > 0).length};
        """)
    assert f"{name}: {name}" in seen["ports"]
    assert name in seen["sources"]
    assert (seen["images"], seen["graphs"]) == (0, 1 if converted else 2)


def test_a_model_with_no_plan_still_shows_its_graph(cli, network):
    y = network.add("Warp", "warp", network.input("x", [2]), domain="com.example")
    options = ["--custom-operator", "com.example.Warp", "--html", "page.html"]
    cli("inspect", network.save("m.onnx", y), *options)
    notice, node = browse('return texts("#unplanned, #after .row b");')
    assert ("only your own program" in notice, node) == (True, "Custom")
