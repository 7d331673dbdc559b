"""`./dev test --gpu`: stages the GPU tests as a folder that runs without Bazel."""

import shutil
from pathlib import Path

import bazel
import elf
import environments
import lavapipe
import staging
from shell import DIST, ROOT, DevError, output, run, say, status

FOLDER = DIST / "gpu"
_SIZE_LIMIT_MB = 60
_SOURCES = [
    "examples",
    "python/tests",
    "test/mge",
    "test/models",
    "test/onnx",
    "test/text",
    "test/vulkan",
    "benchmarks",
    "test/zoo",
]
# It loads the CUDA backend as an application does, so it has no `gpu` tag.
_RANDOM_GRAPHS = "//test/graphs:graphs_test"


def _stage_binaries(labels: list[str]) -> None:
    """Stages programs in tests/, and their data files where they look: from the folder's root."""
    bazel.build(*labels)
    copies = []
    for label in labels:
        source = bazel.built_file(label)
        copies.append(
            FOLDER / "tests" / label.removeprefix("//").replace("/", "_").replace(":", "_")
        )
        elf.install(source, copies[-1], "$ORIGIN/../lib")
        runfiles = source.with_name(f"{source.name}.runfiles") / "tiercel"
        for file in runfiles.rglob("*"):
            if file.is_file() and not file.samefile(source):
                copy = FOLDER / file.relative_to(runfiles)
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(file, copy)
    elf.bundle_dependencies(copies, FOLDER / "lib")
    # Tests link libstdc++ dynamically, and the GPU machine's may be too old for them.
    runtime = "libstdc++.so.6"
    elf.install(environments.ensure("native") / "lib" / runtime, FOLDER / "lib" / runtime, None)


def _stage_python() -> None:
    staging.stage()
    unwanted = shutil.ignore_patterns("__pycache__")
    shutil.copytree(staging.PYTHON_PATH, FOLDER / "site", ignore=unwanted)
    for folder in _SOURCES:
        shutil.copytree(ROOT / folder, FOLDER / folder, ignore=unwanted, dirs_exist_ok=True)
    shutil.copy(ROOT / "pyproject.toml", FOLDER)
    shutil.copy(ROOT / "test/__init__.py", FOLDER / "test")
    cases = FOLDER / "test/onnx/node_cases.gz"
    run(
        environments.python(),
        "-Wignore",
        "-m",
        "test.zoo.node_cases",
        cases,
        env=staging.python_variables(),
    )
    (FOLDER / "lib").mkdir()
    (FOLDER / "lib/libtiercel_cuda.so").symlink_to("../site/tiercel/lib/libtiercel_cuda.so")


def stage_and_run(labels: list[str]) -> bool:
    """Stages only `labels` if any are given, else all GPU tests. False if a test failed."""
    if environments.find_cuda() is None:
        raise DevError("no CUDA toolkit was found; set TIERCEL_CUDA to its folder")
    shutil.rmtree(FOLDER, ignore_errors=True)
    if not labels:
        _stage_python()
        labels = output(*bazel.command("query", r'attr(tags, "\bgpu\b", tests(//...))')).split()
        labels += [_RANDOM_GRAPHS, lavapipe.KERNEL_TESTS]
    _stage_binaries(labels)
    shutil.copy(Path(__file__).with_name("results.py"), FOLDER)
    shutil.copy(Path(__file__).with_name("run_gpu_tests.py"), FOLDER / "run")

    megabytes = sum(file.lstat().st_size for file in FOLDER.rglob("*") if file.is_file()) / 1e6
    if megabytes >= _SIZE_LIMIT_MB:
        raise DevError(f"{FOLDER} holds {megabytes:.0f} MB; the limit is {_SIZE_LIMIT_MB} MB")
    say(f"staged {megabytes:.0f} MB in {FOLDER}")
    if not Path("/dev/nvidiactl").exists():
        say("there is no GPU here: copy the folder to a machine that has one, and start its `run`")
        return True
    env = staging.python_variables(models=True)
    return status(environments.python(models=True), FOLDER / "run", env=env) == 0
