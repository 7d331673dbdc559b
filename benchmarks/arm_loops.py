"""Lists the inner loops of Arm's GEMMs, with their spills and llvm-mca's estimate of their cycles.

./dev build --target arm64-musl
./dev python -m benchmarks.arm_loops dist/arm64-musl/lib/libtiercel_lite.a

An estimate assumes that every load hits the first-level cache. It is no measurement.
"""

import argparse
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

_FUNCTION = re.compile(r"^[0-9a-f]+ <(.+)>:\n((?:.+\n)+)", re.M)
_INSTRUCTION = re.compile(r"^ *([0-9a-f]+):\s+(.+?)(?: <.*| *//.*)?$", re.M)
_BRANCH = re.compile(r"(?:b|b\.\w+|cbn?z|tbn?z)\s.*0x([0-9a-f]+)$")
_PRODUCT = re.compile(r"(fmla|fmul|bfdot|u?sdot|u?smmla|smlal2?|smull2?)\s")
_SPILL = re.compile(r"(ld|st)\w+\s+[qd]\d.*\[(sp\b|x29, #-)")
_KERNEL = re.compile(r"cpu::(\w+)::.*?((?:Multiply|SumPairs)\w*(?:<.*>)?)\(")
_ITERATIONS = 100


def _inner_loops(body: str) -> Iterator[list[str]]:
    """Yields those that have no branch but their last instruction."""
    rows = [(int(address, 16), text) for address, text in _INSTRUCTION.findall(body)]
    for end, text in rows:
        if branch := _BRANCH.match(text):
            loop = [line for address, line in rows if int(branch[1], 16) <= address < end]
            if loop and not any(_BRANCH.match(line) or line == "ret" for line in loop):
                yield loop


def _cycles(mca: str, processor: str, loop: list[str]) -> str:
    command = [mca, "-mtriple=aarch64", f"-mcpu={processor}", f"-iterations={_ITERATIONS}"]
    report = subprocess.run(command, input="\n".join(loop), capture_output=True, text=True)
    total = re.search(r"Total Cycles: +(\d+)", report.stdout)
    # It fails on an instruction that the processor lacks.
    return f"{int(total[1]) / _ITERATIONS:.1f}" if total and not report.stderr else ""


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("files", nargs="+", type=Path, help="objects or archives, with symbols")
    parser.add_argument(
        "--llvm", type=Path, help="the folder of LLVM's tools, of version 18 or later"
    )
    parser.add_argument("--processors", nargs="*", default=["cortex-a55", "neoverse-v2"])
    parser.add_argument("--products", type=int, default=16, help="the fewest in a listed loop")
    arguments = parser.parse_args()
    objdump, mca = (str((arguments.llvm or Path()) / f"llvm-{tool}") for tool in ("objdump", "mca"))

    command = [objdump, "--disassemble", "--demangle", "--no-show-raw-insn", *arguments.files]
    headings = ["Set", "Kernel", "Instructions", "Products", "Spills", *arguments.processors]
    print("| " + " | ".join(headings) + " |\n" + "|---" * len(headings) + "|")
    for name, body in _FUNCTION.findall(subprocess.check_output(command, text=True)):
        if not (kernel := _KERNEL.search(name)):
            continue
        for loop in _inner_loops(body):
            products, spills = (sum(map(bool, map(p.match, loop))) for p in (_PRODUCT, _SPILL))
            if products >= arguments.products:
                cells = [kernel[1], re.sub(r"\w+::", "", kernel[2]), len(loop), products, spills]
                cells += [_cycles(mca, processor, loop) for processor in arguments.processors]
                print("| " + " | ".join(map(str, cells)) + " |")


if __name__ == "__main__":
    main()
