"""`./dev test`: the parts of the test suite."""

import json
import os
import shutil
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

import bazel
import emulation
import environments
import lavapipe
import packages
import ports
import source
import staging
from results import Results
from shell import Argument, DevError, output, run, say, status

# Runs a command with loopback as its whole network. Whatever that starts ends with it.
_ISOLATED = [
    *("unshare", "--map-root-user", "--net", "--pid", "--mount-proc", "--kill-child"),
    *("sh", "-c", 'PATH="$PATH:/usr/sbin" ip link set lo up && "$@"; exit', "sh"),
]


def _bazel_tests(results: Results, *flags: str, targets: Sequence[str] = ("//...",)) -> None:
    with tempfile.TemporaryDirectory() as folder:
        events = Path(folder) / "events.json"
        flags += ("--keep_going", "--show_result=0", f"--build_event_json_file={events}")
        try:
            run(*bazel.command("test", *flags, *targets))
        finally:
            if events.exists():
                results.add_bazel_events(events)


def _pytest(
    results: Results,
    python: Path,
    *arguments: Argument,
    env: dict[str, str],
    under: Sequence[str] = (),
) -> None:
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder) / "report.xml"
        try:
            run(*under, python, "-m", "pytest", "-q", f"--junitxml={report}", *arguments, env=env)
        finally:
            if report.exists():
                results.add_junit(report)


def _cpp(results: Results) -> None:
    # Building everything also compiles the CUDA sources and benchmarks that no test uses.
    _bazel_tests(results, "--nobuild_tests_only")


def _faulty_program() -> dict[str, str]:
    """Builds the command line that has faults planted in it, and says where it is."""
    label = "//tools/cli/tests:faulty_tiercel"
    bazel.build(label)
    return {"TIERCEL_FAULTY_CLI": str(bazel.built_file(label))}


def _python(results: Results) -> None:
    staging.stage()
    folders = [
        "build_rules",
        "python",
        "test",
        "tools",
        "--ignore=test/compatibility",
        "--ignore=test/mge/test_megenginelite.py",
        "--ignore=test/models",
        "--ignore=test/packages",
        "--ignore=tools/cli/tests/page",
        "--ignore=test/serving",
        "--ignore=test/vulkan",
        "--ignore=test/text",
    ]
    env = staging.python_variables() | _faulty_program()
    _pytest(results, environments.python(), *folders, env=env)


def _text_tests(results: Results, *arguments: str) -> None:
    staging.stage()
    python = environments.ensure("oracles") / "bin/python"
    _pytest(results, python, *arguments, env=staging.python_variables())


def _text(results: Results) -> None:
    _text_tests(results, "test/text", "--ignore=test/text/published")


def _tokenizers(results: Results) -> None:
    _text_tests(results, "test/text/published")


def _sanitizers(results: Results) -> None:
    _bazel_tests(results, "--config=sanitize")


def _threads(results: Results) -> None:
    targets = [
        "//dnn/cpu:cpu_test",
        "//test/cpp_api:all",
        "//test/megengine_lite:all",
        "//test/runtime:all",
    ]
    _bazel_tests(results, "--config=threads", targets=targets)


def _cuda_archs(results: Results) -> None:
    if environments.find_cuda() is None:
        results.skipped.append("needs the CUDA toolkit")
        return
    bazel.build("--config=all_cuda_archs", "//dnn/cuda/...")
    results.passed += 1


def _tool_variables() -> dict[str, str]:
    tools = {"CC": "gcc", "CXX": "g++", "NM": "nm", "READELF": "readelf"}
    return {variable: str(environments.native_tool(tool)) for variable, tool in tools.items()}


def _package_tests(results: Results, *topics: str, **variables: str) -> None:
    files = [f"test/packages/test_{topic}.py" for topic in topics]
    _pytest(results, environments.python(), *files, env=_tool_variables() | variables)


def _sizes(results: Results) -> None:
    staging.stage()
    staging.stage_runtime(arm64=True)
    _package_tests(results, "sizes", "notices")


def _compatibility(results: Results) -> None:
    staging.stage()
    env = staging.python_variables() | _tool_variables()
    _pytest(results, environments.python(), "test/compatibility", env=env)


def _rust(results: Results) -> None:
    staging.stage()
    archive = str(packages.write_archive())
    _package_tests(results, "rust", TIERCEL_ARCHIVE=archive, **environments.cargo_variables())


def _arm64(results: Results) -> None:
    staging.stage()
    staging.stage_runtime(arm64=True)
    emulation.run_kernel_tests(results)
    _package_tests(
        results,
        "emulated",
        ARM64_CC=str(environments.arm64_tool("gcc")),
        TIERCEL_EMULATORS=json.dumps(emulation.commands()),
        **staging.python_variables(),
    )


def _packages(results: Results) -> None:
    staging.stage()
    variables = environments.cargo_variables()
    variables["PATH"] = f"{environments.ensure('packages')}/bin:{variables['PATH']}"
    _package_tests(
        results,
        "archive",
        "pip",
        "rust_declarations",
        JAVA_HOME=str(environments.ensure("native") / "lib/jvm"),
        TIERCEL_ARCHIVE=str(packages.write_archive()),
        TIERCEL_LATER_PYTHON=str(environments.ensure("bindings") / "bin/python"),
        TIERCEL_SDIST=str(packages.write_sdist()),
        TIERCEL_WHEEL=str(packages.write_wheel()),
        **variables,
    )


def _port_tests(results: Results, targets: Sequence[str], *topics: str, **variables: str) -> None:
    staging.stage()
    toolchains = {}
    for target in targets:
        ports.stage(target)
        tools = ports.toolchain(target)
        toolchains[target] = {"file": str(tools.file), "variables": tools.variables}
    _package_tests(
        results,
        *topics,
        JAVA_HOME=str(environments.ensure("native") / "lib/jvm"),
        TIERCEL_SOURCE=str(source.write_package()),
        TIERCEL_TOOLCHAINS=json.dumps(toolchains),
        **staging.python_variables(),
        **variables,
    )


def _source(results: Results) -> None:
    _port_tests(results, ["clang"], "ports", "java", "app_scripts")


def _ports(results: Results) -> None:
    export: list[Argument] = [environments.python(models=True), "-m", "test.zoo.export"]
    minilm = output(*export, environments.CACHE / "exports", "--models", "minilm")
    _port_tests(
        results,
        ["gcc", *ports.TARGETS],
        *("ports", "java", "web", "reduced", "macos"),
        TIERCEL_EMULATORS=json.dumps(emulation.commands()),
        TIERCEL_MINILM=minilm.splitlines()[-1],
        TIERCEL_NODE=str(environments.ensure("web") / "bin/node"),
    )


def _clients(results: Results) -> None:
    staging.stage()
    python = environments.ensure("clients") / "bin/python"
    files = ["test/serving/test_tritonclient.py", "test/serving/test_openai.py"]
    tests = [*files, "-k", "[native or openai"]
    _pytest(results, python, *tests, env=staging.python_variables())


def _serving(results: Results) -> None:
    if shutil.which("unshare") is None or status(*_ISOLATED, "true"):
        results.skipped.append("Ray is only started in a network namespace, and none can be made")
        return
    staging.stage()
    python = environments.ensure("serving") / "bin/python"
    _pytest(
        results,
        python,
        "test/serving",
        "--ignore=test/serving/test_openai.py",
        "--disable-warnings",
        env=staging.python_variables(),
        under=_ISOLATED,
    )


def _lavapipe(results: Results) -> None:
    staging.stage()
    lavapipe.run_kernel_tests(results, every=30)
    env = staging.python_variables() | lavapipe.variables()
    _pytest(results, environments.python(), "test/vulkan/test_api.py", env=env)


def _vulkan(results: Results) -> None:
    staging.stage()
    lavapipe.run_kernel_tests(results, every=10)
    lavapipe.run_random_graphs(results, 1000)
    env = staging.python_variables() | lavapipe.variables() | {"TIERCEL_GPU": "vulkan"}
    _pytest(results, environments.python(), "test/onnx/test_gpu_conformance.py", "-rP", env=env)
    env = staging.python_variables(models=True) | lavapipe.variables()
    timm = ["test/models/test_gpu_agreement.py", "--device=vulkan", "-k", "timm"]
    _pytest(results, environments.python(models=True), *timm, f"--jobs={os.cpu_count()}", env=env)


def _page(results: Results) -> None:
    staging.stage()
    _pytest(results, environments.python(), "tools/cli/tests/page", env=staging.python_variables())


def _models(results: Results) -> None:
    staging.stage()
    env = staging.python_variables(models=True) | _faulty_program()
    _pytest(results, environments.python(models=True), "test/models", env=env)


def _megengine(results: Results) -> None:
    staging.stage()
    with tempfile.TemporaryDirectory() as folder:
        python = environments.ensure("megengine") / "bin/python"
        run(python, "test/mge/oracle", folder, "--full")
        env = staging.python_variables() | {
            "TIERCEL_LITE_LIBRARY": str(staging.PYTHON_PATH / "tiercel/lib/liblite_shared.so"),
            "TIERCEL_MEGENGINE_PYTHON": str(python),
            "TIERCEL_MGE_FIXTURES": folder,
        }
        tests = ["test/mge/test_agreement.py", "test/mge/test_megenginelite.py"]
        _pytest(results, environments.python(), *tests, env=env)


PARTS: dict[str, Callable[[Results], None]] = {
    "cpp": _cpp,
    "python": _python,
    "text": _text,
    "clients": _clients,
    "sizes": _sizes,
    "compatibility": _compatibility,
    "rust": _rust,
    "source": _source,
    "lavapipe": _lavapipe,
    "sanitizers": _sanitizers,
    "threads": _threads,
    "cuda-archs": _cuda_archs,
    "arm64": _arm64,
    "packages": _packages,
    "ports": _ports,
    "serving": _serving,
    "page": _page,
    "vulkan": _vulkan,
    "tokenizers": _tokenizers,
    "models": _models,
    "megengine": _megengine,
}
QUICK_PARTS = [
    "cpp",
    "python",
    "text",
    "clients",
    "sizes",
    "compatibility",
    "rust",
    "source",
    "lavapipe",
]


def run_parts(names: list[str]) -> bool:
    """Runs every named part, even after one fails, and prints the totals. True if all passed."""
    results = Results()
    for name in names:
        say(f"testing: {name}")
        failures_before = len(results.failed)
        try:
            PARTS[name](results)
        except DevError as error:
            if len(results.failed) == failures_before:
                results.failed.append(f"{name}: {error}")
    print(results.report())
    return not results.failed
