"""What the source package installs for each platform, from a CMake project of the user's."""

import functools
import json
import os
import re
import shutil
import subprocess

import pytest

from test.packages import cases

TARGETS = [*json.loads(os.environ["TIERCEL_TOOLCHAINS"])]
# Where each target's programs can run.
MACHINES = [
    (target, machine)
    for target, machines in {
        "clang": ["native"],
        "gcc": ["native"],
        "arm64-musl": ["cortex-a53", "cortex-a76", "neoverse-n2", "sme2-128", "sme2-512"],
        "windows-x86_64": ["wine"],
    }.items()
    for machine in machines
    if target in TARGETS
]
ONE_OF_EACH = [*dict(MACHINES).items()]


def built(*targets):
    return pytest.mark.parametrize("target", [target for target in targets if target in TARGETS])


@pytest.fixture(scope="module")
def start(checkout, build_runner, tmp_path_factory):
    """Runs run_cases, or an installed program, in a folder."""
    runner_of = functools.cache(lambda target: build_runner(target, checkout / "dist" / target))
    wine = {
        "WINEPREFIX": str(tmp_path_factory.mktemp("wine")),
        "WINEDEBUG": "-all",
        "WINEDLLOVERRIDES": "mscoree,mshtml=",
        "WINEPATH": str(checkout / "dist/windows-x86_64/bin"),
        "LC_ALL": "C.UTF-8",
    }

    def start_program(target, machine, folder, *arguments, program=None, env=None):
        if machine == "wine" and shutil.which("wine") is None:
            pytest.skip("needs `wine` on the path")
        path = (
            checkout / f"dist/{target}/bin/{program}"
            if program
            else runner_of(target) / "run_cases"
        )
        if machine == "wine":
            command = ["wine", path.with_suffix(".exe")]
        elif machine == "native":
            command = [path]
        else:
            command = [*json.loads(os.environ["TIERCEL_EMULATORS"])[machine], path]
        # Wine's server inherits the output, and would hold a pipe open.
        with (folder / "printed").open("w") as printed:
            env = os.environ | wine | (env or {})
            done = subprocess.run(
                [*command, *arguments], cwd=folder, env=env, stdout=printed, stderr=printed
            )
        return done.returncode, (folder / "printed").read_text()

    return start_program


@pytest.mark.parametrize(("target", "machine"), MACHINES)
def test_models_give_their_results(start, all_cases, tmp_path, target, machine):
    cases.write(all_cases, tmp_path)
    status, printed = start(target, machine, tmp_path)
    assert status == 0, printed
    cases.check(all_cases, tmp_path)


@built("clang")
@pytest.mark.parametrize("cap", ["sse2", "avx2", "avx512"])
def test_lesser_instruction_sets_agree(start, all_cases, tmp_path, target, cap):
    cases.write(all_cases, tmp_path)
    assert start(target, "native", tmp_path, env={"TIERCEL_CPU_ISA": cap}) == (0, "")
    cases.check(all_cases, tmp_path)


@pytest.mark.parametrize(("target", "machine"), ONE_OF_EACH)
@pytest.mark.parametrize("mode", ["map", "descriptor", "background"])
def test_other_ways_to_load_and_run(start, all_cases, tmp_path, target, machine, mode):
    chosen = [case for case in all_cases if case.name in ("mobilenet_v2", "text")]
    cases.write(chosen, tmp_path, b"\0" * cases.PREFIX_BYTES * (mode == "descriptor"), "model")
    status, printed = start(target, machine, tmp_path, mode)
    assert status == 0, printed
    cases.check(chosen, tmp_path)


@pytest.mark.parametrize(("target", "machine"), ONE_OF_EACH)
def test_errors_name_their_cause(start, all_cases, tmp_path, target, machine):
    cases.write(all_cases[:1], tmp_path, stem="model")
    (tmp_path / "model-0.tier").unlink()
    assert "No such file" in start(target, machine, tmp_path)[1]
    assert "Bad file" in start(target, machine, tmp_path, "descriptor")[1]
    (tmp_path / "model-0.tier").mkdir()
    assert "found a folder" in start(target, machine, tmp_path)[1]


@pytest.mark.parametrize(("target", "machine"), ONE_OF_EACH)
def test_the_benchmark_times_a_model(start, tmp_path, target, machine):
    cases.converted(tmp_path, "m", "g (float[n, 3] x) => (float[n, 3] y) { y = Softmax(x) }")
    bench = functools.partial(start, target, machine, tmp_path, program="tiercel_bench")
    status, printed = bench("m.tier", "1", "x=500x3")
    assert status == 0 and re.search(r"threads +1 of .*median +[\d.]+ ms", printed, re.DOTALL)
    assert "give a shape" in bench("m.tier")[1]
    assert "no input is named in z=1" in bench("m.tier", "1", "x=5x3", "z=1")[1]


@built("clang", "gcc", "arm64-musl")
def test_only_the_c_api_is_exported(run, checkout, target):
    def exports(folder):
        library = checkout / folder / "lib/libtiercel_lite.so"
        rows = run(os.environ["READELF"], "--dyn-syms", "--wide", library).splitlines()
        return {row.split()[-1] for row in rows if " GLOBAL " in row and " UND " not in row}

    assert exports(f"dist/{target}") == exports("dist")


@built("arm64-musl")
def test_the_vulkan_backend_is_small(checkout, target):
    assert (checkout / f"dist/{target}/lib/libtiercel_vulkan.so").stat().st_size <= 1_500_000


@built("windows-x86_64")
def test_the_vulkan_backend_is_where_the_runtime_looks(checkout, target):
    folder = checkout / f"dist/{target}/bin"
    assert (folder / "tiercel_lite.dll").exists()
    assert b"tiercel_vulkan_open_device" in (folder / "tiercel_vulkan.dll").read_bytes()
