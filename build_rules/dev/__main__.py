"""Builds, tests and packages Tiercel. Each command first installs what it needs."""

import argparse
import os
import sys
from pathlib import Path
from typing import NoReturn

import bazel
import environments
import fuzzing
import gpu_folder
import lint
import packages
import ports
import source
import staging
import suites
from shell import DIST, ROOT, Argument, DevError, run, say


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="./dev", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    commands.add_parser("demo", help="convert the bundled digit classifier and run it")

    test = commands.add_parser(
        "test", help="run the quick tests, or others"
    ).add_mutually_exclusive_group()
    test.add_argument("--full", action="store_true", help="run every part")
    test.add_argument("--only", nargs="+", choices=suites.PARTS, help="run these parts")
    test.add_argument(
        "--gpu",
        nargs="*",
        metavar="LABEL",
        help="stage the GPU tests, or only these Bazel programs, in dist/gpu; run them on a GPU",
    )

    fuzz = commands.add_parser("fuzz", help="search for files that harm one of the readers")
    fuzz.add_argument("target", choices=fuzzing.TARGETS)
    fuzz.add_argument("files", nargs="*", type=Path, metavar="FILE", help="only replay these")
    fuzz.add_argument("--minutes", type=float, default=30, help="how long to search")

    for name, text in [("lint", "run the linters"), ("format", "reformat sources in place")]:
        commands.add_parser(name, help=text).add_argument("paths", nargs="*", metavar="PATH")
    build = commands.add_parser("build", help="stage the command line and the libraries in dist/")
    other = build.add_mutually_exclusive_group()
    other.add_argument("--arm64", action="store_true", help="stage the runtime in dist/arm64")
    other.add_argument("--target", choices=ports.TARGETS, help="stage the runtime in dist/TARGET")
    build.add_argument(
        "--models",
        nargs="+",
        type=Path,
        default=[],
        metavar="FILE.tier",
        help="stage a runtime with only these models' kernels, in a folder that ends in -small",
    )
    commands.add_parser("wheel", help="write dist/tiercel-*.whl")
    commands.add_parser("sdist", help="write the source distribution to dist/")
    commands.add_parser("source", help="write the runtime's sources to dist/, as a CMake project")
    commands.add_parser("archive", help="write what `build` stages to dist/, as a .tar.gz")
    commands.add_parser("bazel", help="run Bazel with the remaining arguments")
    commands.add_parser("python", help="run Python; with --models first, the one that has PyTorch")
    return parser


def _become(command: list[Argument], env: dict[str, str]) -> NoReturn:
    os.execve(command[0], tuple(command), {**os.environ, **env})


def _demo() -> None:
    bazel.build(staging.CLI)
    tiercel = bazel.built_file(staging.CLI)
    DIST.mkdir(exist_ok=True)
    model, digits = "dist/digits.tier", "examples/digits"
    samples = sorted(path.relative_to(ROOT) for path in ROOT.glob(f"{digits}/samples/*.png"))
    run(tiercel, "convert", f"{digits}/digits.onnx", model)
    run(tiercel, "run", model, *samples, "--labels", f"{digits}/labels.txt", "--top", "1")


def _test(options: argparse.Namespace) -> bool:
    if options.gpu is not None:
        return gpu_folder.stage_and_run(options.gpu)
    return suites.run_parts([*suites.PARTS] if options.full else options.only or suites.QUICK_PARTS)


def main(arguments: list[str]) -> int:
    # These two pass their arguments on untouched, --help included.
    match arguments:
        case ["bazel", *rest]:
            _become(bazel.command(*(rest or ["help"])), {})
        case ["python", "--models", *rest]:
            _become([environments.python(models=True), *rest], staging.python_variables(True))
        case ["python", "--megengine", *rest]:
            python = environments.ensure("megengine") / "bin/python"
            _become([python, *rest], staging.python_variables())
        case ["python", *rest]:
            _become([environments.python(), *rest], staging.python_variables())

    options = _parser().parse_args(arguments)
    match options.command:
        case "demo":
            _demo()
        case "test":
            return 0 if _test(options) else 1
        case "fuzz":
            return 0 if fuzzing.fuzz(options.target, options.minutes, options.files) else 1
        case "lint":
            lint.lint_files(options.paths)
        case "format":
            lint.format_files(options.paths)
        case "build" if options.target:
            say(f"staged {ports.stage(options.target, options.models)}")
        case "build" if options.arm64 or options.models:
            say(f"staged {staging.stage_runtime(options.arm64, options.models)}")
        case "build":
            staging.stage()
            say(f"staged {DIST}")
        case "wheel":
            staging.stage()
            say(f"wrote {packages.write_wheel()}")
        case "sdist":
            say(f"wrote {packages.write_sdist()}")
        case "source":
            say(f"wrote {source.write_package()}")
        case "archive":
            staging.stage()
            say(f"wrote {packages.write_archive()}")
    return 0


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except DevError as error:
        sys.exit(f"dev: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
