"""The crate's declarations of the C API, against what bindgen reads in tiercel.h.

The crate keeps its own, so that its users need neither bindgen nor libclang.
"""

import os
import re
import shutil

import pytest

pytestmark = pytest.mark.skipif(shutil.which("bindgen") is None, reason="needs bindgen")

# The crate chooses what its pointers point to, so the program compares only how a value is passed.
PRELUDE = """
#![allow(warnings)]
mod header;
mod sys;
pub struct Value;

fn kind<T>() -> &'static str {
    match std::any::type_name::<T>() {
        name if name.starts_with(['*', '&']) || name.contains("fn(") => "pointer",
        "usize" => "u64",
        name => name,
    }
}

fn field_kind<S, T>(_: fn(&S) -> &T) -> &'static str { kind::<T>() }

macro_rules! field {
    ($of:ty, $name:ident) => { (std::mem::offset_of!($of, $name), field_kind(|s: &$of| &s.$name)) };
}

macro_rules! compare {
    ($what:expr, $ours:expr, $theirs:expr) => { if $ours != $theirs { println!("{}", $what); } };
}
"""
RENAMED_FIELDS = {"dtype": "type_"}


def function_checks(source):
    for name, parameters in re.findall(r"fn (tiercel_\w+)\((.*?)\)", source, re.S):
        types = [f"A{index}" for index in range(parameters.count(": "))]
        listed = ", ".join(types)
        kinds = ", ".join(f"kind::<{each}>()" for each in ["R", *types])
        yield f"""{{
            fn kinds<R, {listed}>(_: unsafe extern "C" fn({listed}) -> R) -> Vec<&'static str> {{
                vec![{kinds}]
            }}
            compare!("{name}", kinds(sys::{name}), kinds(header::{name}));
        }}"""


def struct_checks(source):
    for name, body in re.findall(r"pub struct (\w+) \{(.*?)\}", source, re.S):
        ours = f"sys::{name}"
        theirs = "header::tiercel" + re.sub("[A-Z]", r"_\g<0>", name).lower()
        yield f'compare!("{name}", size_of::<{ours}>(), size_of::<{theirs}>());'
        for field in re.findall(r"pub (\w+):", body):
            other = RENAMED_FIELDS.get(field, field)
            yield f'compare!("{name}.{field}", field!({ours}, {field}), field!({theirs}, {other}));'


@pytest.fixture
def differences(run, prefix, tmp_path):
    """Names the declarations of a sys.rs that the header contradicts."""

    def compare(source):
        header = prefix / "include/tiercel/tiercel.h"
        run("bindgen", "--no-layout-tests", header, "-o", tmp_path / "header.rs")
        checks = "\n".join([*function_checks(source), *struct_checks(source)])
        (tmp_path / "sys.rs").write_text(source)
        (tmp_path / "main.rs").write_text(f"{PRELUDE}\nfn main() {{ {checks} }}")
        linker = os.environ["CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_LINKER"]
        link = [f"-Clinker={linker}", f"-Clink-arg=-Wl,-rpath,{prefix}/lib", "-ltiercel_lite"]
        run("rustc", "--edition=2021", "main.rs", "-L", prefix / "lib", *link, cwd=tmp_path)
        return run(tmp_path / "main").split()

    return compare


@pytest.fixture
def source(checkout):
    return (checkout / "lite/rust/src/sys.rs").read_text()


def test_they_agree(differences, source):
    assert differences(source) == []


def test_a_wrong_type_is_found(differences, source):
    wrong = source.replace("seconds: f64", "seconds: f32").replace("threads: i32", "threads: u32")
    assert differences(wrong) == ["tiercel_session_set_timeout", "ModelOptions.threads"]
