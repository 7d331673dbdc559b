"""`./dev fuzz`: runs libFuzzer on the readers of untrusted files."""

import re
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import bazel
import environments
import staging
from shell import ROOT, Argument, run, say, status

_KEPT = ROOT / "test/fuzz/corpus"
_WORK = environments.CACHE / "fuzz-corpus"
_FUZZER = "//test/fuzz:fuzzer"
_LARGEST_FILE = 32 << 10
_LIMITS = [f"-max_len={_LARGEST_FILE}", "-timeout=10", "-rss_limit_mb=2560"]
_FUNCTION = re.compile(r"COVERED_FUNC: hits: \d+ edges: (\d+)/(\d+) .* (\S+):\d+$", re.MULTILINE)
_OUR_FOLDER = re.compile(
    r"(?:^|cwd/)(?:\./)?((?:convert|dnn|serialization|text|tools/cli)/\w+(?=/)|graph|lite|tools/serve"
    r"|megengine_lite)/"
)

TARGETS = sorted(folder.name for folder in _KEPT.glob("*"))


def _record_seeds() -> Path:
    """Returns a folder with a subfolder of seeds for each model format: what the tests load."""
    folder = _WORK / "seeds"
    if not folder.exists():
        staging.stage()
        python, env = environments.python(), staging.python_variables()
        run(python, "test/fuzz/record_seeds.py", folder, str(_LARGEST_FILE), env=env)
        megengine = environments.ensure("megengine") / "bin/python"
        run(megengine, "test/mge/oracle/seeds.py", folder / "mge")
    return folder


def _variables(target: str) -> dict[str, str]:
    return {
        "TIERCEL_FUZZ_TARGET": target,
        "LD_LIBRARY_PATH": ":".join(f"{environments.ensure(e)}/lib" for e in ("text", "native")),
        "ASAN_OPTIONS": "detect_container_overflow=0:quarantine_size_mb=64",
        "ASAN_SYMBOLIZER_PATH": str(environments.ensure("fuzz") / "bin/llvm-symbolizer"),
        "UBSAN_OPTIONS": "print_stacktrace=1",
    }


def _print_coverage(command: list[Argument], env: dict[str, str]) -> None:
    command = [*command, "-runs=0", "-print_coverage=1"]
    report = subprocess.run(command, env=env, capture_output=True, text=True, errors="replace")
    reached: Counter[str] = Counter()
    edges: Counter[str] = Counter()
    for hit, total, path in _FUNCTION.findall(report.stderr):
        if folder := _OUR_FOLDER.search(path):
            reached[folder[1]] += int(hit)
            edges[folder[1]] += int(total)
    for name in sorted(+reached):
        share = reached[name] / edges[name]
        print(f"{name:24} {reached[name]:6} of {edges[name]:6} edges ({share:.0%})")


def fuzz(target: str, minutes: float, files: list[Path]) -> bool:
    """Searches for that long, or only replays `files` if there are any. True if nothing failed."""
    bazel.build("--config=fuzz", _FUZZER)
    corpus, findings = _WORK / target, _WORK / "findings" / target
    for folder in (corpus, findings):
        folder.mkdir(parents=True, exist_ok=True)
    # A copy, so that building something else meanwhile does not replace it.
    program = _WORK / f"{target}-fuzzer"
    program.unlink(missing_ok=True)
    shutil.copy(bazel.built_file(_FUZZER), program)
    env = _variables(target)
    command: list[Argument] = [program, *_LIMITS, f"-artifact_prefix={findings}/"]
    if files:
        return status(*command, *(path.absolute() for path in files), env=env) == 0

    seeds = _record_seeds() / target
    seeds.mkdir(parents=True, exist_ok=True)
    known = {*findings.iterdir()}
    # Child processes let the search go on after a finding.
    keep_going = ["-fork=1", "-ignore_crashes=1", "-ignore_ooms=1", "-ignore_timeouts=1"]
    command += ["-entropic_scale_per_exec_time=1", "-print_funcs=0", corpus, seeds, _KEPT / target]
    # Recording whole stacks for each allocation would take a sixth of the time.
    hurried = env | {"ASAN_OPTIONS": f"{env['ASAN_OPTIONS']}:malloc_context_size=2:symbolize=0"}
    status(*command, *keep_going, f"-max_total_time={round(minutes * 60)}", env=hurried)
    _print_coverage(command, env)
    found = sorted({*findings.iterdir()} - known)
    for path in found:
        say(f"found {path}")
    return not found
