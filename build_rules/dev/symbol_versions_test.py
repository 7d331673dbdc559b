import importlib
import subprocess
from pathlib import Path

import pytest

THROWS = """
#include <new>
extern "C" void _ZSt28__throw_bad_array_new_lengthv();
int main() {
  try { _ZSt28__throw_bad_array_new_lengthv(); } catch (std::bad_array_new_length&) { return 7; }
}
"""


@pytest.fixture
def versions(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parent)
    return importlib.import_module("symbol_versions")


def build(versions, folder, source):
    compiler = versions.environments.native_tool("g++")
    (folder / "a.cc").write_text(source)
    subprocess.run([compiler, "-rdynamic", "a.cc", "-o", "a"], cwd=folder, check=True)
    return folder / "a"


def test_the_twin_throws_the_same_exception(versions, tmp_path):
    program = build(versions, tmp_path, THROWS)
    assert len(versions.too_new_imports(program)) == 1
    versions.use_older_twins(program)
    assert not versions.too_new_imports(program)
    assert subprocess.run(program).returncode == 7


def test_a_name_that_shares_the_bytes_is_noticed(versions, tmp_path):
    program = build(versions, tmp_path, THROWS + 'extern "C" void new_lengthv() {}')
    with pytest.raises(versions.DevError, match=r"spoiled.*new_lengthv"):
        versions.use_older_twins(program)
