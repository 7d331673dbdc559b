"""Lists the public interface, a fact on each line. As a program, adds new facts to interface.txt.

./dev python test/compatibility/interface.py
"""

import importlib
import inspect
import os
import re
import subprocess
import sys
from pathlib import Path

KEPT = Path(__file__).with_name("interface.txt")
DIST = Path(__file__).parents[2] / "dist"
CRATE = Path(__file__).parents[2] / "lite/rust/src"
MODULES = ["tiercel", "tiercel.backend", "tiercel.onnxruntime", "tiercel.serve"]
# The library makes the other classes' objects, so their constructors' parameters are its own.
CONSTRUCTED = ["InferenceSession", "PictureOptions", "Predictor"]


def c_facts():
    """A struct's members are numbered, so that moving one is a change and appending one is not."""
    for header in (DIST / "include/tiercel").glob("*.h"):
        text = re.sub(r"/\*.*?\*/|^#[^\n]*", "", header.read_text(), flags=re.S | re.M)
        text = " ".join(text.split()).replace("( ", "(")
        for name, body in re.findall(r"typedef struct (\w+) \{(.*?)\}", text):
            for number, member in enumerate(body.split(";")[:-1]):
                yield f"c struct {name} {number:02}:{member}"
        yield from (f"c {constant}" for constant in re.findall(r"TIERCEL_\w+ = \d+", text))
        yield from (f"c {alias}" for alias in re.findall(r"typedef [\w ]+(?=;)", text))
        for kind, function in re.findall(r"TIERCEL_(API|FALLIBLE) ([^;]+);", text):
            yield f"c {'tiercel_error* ' * (kind == 'FALLIBLE')}{function}"


def rust_facts():
    """Relies on rustfmt's layout: items at the margin, and their members indented once."""
    declaration = r"pub (?:unsafe )?fn .*?(?= \{$)|pub const [^=]*(?= =)|pub \w+: [^,]*"
    public = r"pub (?:struct|enum|trait) [\w<'>]+|pub (?:fn|type) [^;{]*[^ ;{]|[^{]* for [\w<'>]+"
    for path in {*CRATE.glob("*.rs")} - {CRATE / "sys.rs"}:
        text = re.sub(r"^ *(//|#).*\n", "", path.read_text(), flags=re.M)
        for item in re.split(r"^(?=\w)", text, flags=re.M):
            if (head := re.match(public, item)) and not re.search("Drop|Handle", head[0]):
                yield f"rust {head[0]}"
            member = r"[A-Z][^,]*" if item.startswith("pub enum") else declaration
            for found in re.findall(rf"^    ({member})", item, re.M | re.S):
                yield f"rust {item.partition(' {')[0]}: {' '.join(found.split())}"


def symbol_facts():
    nm = os.environ.get("NM", "nm")
    for library in ("libtiercel_lite.so", "libtiercel_convert.so"):
        command = [nm, "--dynamic", "--defined-only", "--just-symbols", DIST / "lib" / library]
        for symbol in subprocess.check_output(command, text=True).split():
            yield f"symbol {library} {symbol}"


def parameter_facts(name, function):
    for number, parameter in enumerate(inspect.signature(function).parameters.values()):
        place = "keyword" if parameter.kind >= parameter.KEYWORD_ONLY else number
        if parameter.name != "self":
            yield f"python {name} {place}: {parameter.replace(annotation=parameter.empty)}"


def python_facts(name, value):
    yield f"python {name}"
    if inspect.isfunction(value):
        yield from parameter_facts(name, value)
    elif inspect.isclass(value):
        yield from (f"python {name} is a {base.__name__}" for base in value.__mro__[1:-1])
        if value.__name__ in CONSTRUCTED:
            yield from parameter_facts(name, value.__init__)
        for member in {*vars(value), *inspect.get_annotations(value)}:
            if not member.startswith("_") or member in ("__call__", "__enter__"):
                yield from python_facts(f"{name}.{member}", getattr(value, member, None))


def module_facts(name):
    module = importlib.import_module(name)
    own = [key for key, value in vars(module).items() if getattr(value, "__module__", "") == name]
    for key in getattr(module, "__all__", own):
        if not key.startswith("_"):
            yield from python_facts(f"{name}.{key}", getattr(module, key))


def flag_facts(*command):
    text = subprocess.check_output([*command, "--help"], text=True)
    name = " ".join(Path(word).name for word in command)
    for short, flags in re.findall(r"^  (-\w,|   ) {5}((?:--[\w-]+(?:, )?)+)", text, re.M):
        yield from (f"command {name} {flag}" for flag in re.findall(r"-[\w-]+", short + flags))
    for word in re.findall(r"^  (\w+)", text.partition("SUBCOMMANDS:")[2], re.M):
        yield from flag_facts(*command, word)


def server_flag_facts():
    text = subprocess.check_output([sys.executable, "-m", "tiercel.serve", "--help"], text=True)
    return (f"command tiercel.serve {flag}" for flag in re.findall(r"^  (--[\w-]+)", text, re.M))


def current_facts():
    modules = (fact for name in MODULES for fact in module_facts(name))
    flags = [*flag_facts(DIST / "bin/tiercel"), *server_flag_facts()]
    return {*c_facts(), *rust_facts(), *symbol_facts(), *modules, *flags}


def kept_facts():
    return {*KEPT.read_text().splitlines()}


if __name__ == "__main__":
    KEPT.write_text("".join(f"{fact}\n" for fact in sorted(kept_facts() | current_facts())))
