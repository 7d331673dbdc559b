"""An existing file is replaced only if it is of the kind being written, and is no input."""

import os
import signal
import stat
import subprocess
import zipfile
from pathlib import Path

import numpy as np
import onnx
import pytest
from PIL import Image

import tiercel

# What comes before the output's path, and a name for it.
WRITERS = {
    "convert": (["convert", "m.onnx"], "out"),
    "quantize": (["quantize", "m.onnx", "--samples", "x.npy", "-o"], "out"),
    "npy": (["run", "m.onnx", "x.npy", "-o"], "out.npy"),
    "npz": (["run", "m.onnx", "x.npy", "-o"], "out.npz"),
    "page": (["inspect", "m.onnx", "x.npy", "--html"], "out"),
    "trace": (["bench", "m.onnx", "x.npy", "--runs", 1, "--trace"], "out"),
}
each_writer = pytest.mark.parametrize(("command", "path"), WRITERS.values(), ids=WRITERS)


@pytest.fixture(autouse=True)
def model(network):
    np.save("x.npy", network.normal(8, 32))
    return network.save("m.onnx", network.linear("l", network.input("x", ["batch", 32]), 32, 32))


def write_checkpoint(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("archive/data.pkl", "weights")


OTHER_FILES = [
    lambda path: path.write_bytes(Path("m.onnx").read_bytes()),
    lambda path: Image.new("L", (2, 2)).save(path, "PNG"),
    lambda path: path.write_text("<!doctype html><title>My page</title>"),
    lambda path: path.write_text('{"id2label": {}}'),
    write_checkpoint,
]


@each_writer
def test_a_file_of_another_kind_is_kept(cli, command, path):
    Path(path).symlink_to("theirs")
    for write in OTHER_FILES:
        write(Path("theirs"))
        before = Path("theirs").read_bytes()
        assert f"{path}: this would overwrite a file that is not" in cli(
            *command, path, exit_code=2
        )
        assert Path(path).read_bytes() == before


@each_writer
def test_an_empty_file_and_then_its_own_kind_are_replaced(cli, command, path):
    Path("real").touch(0o600)
    Path(path).symlink_to("real")
    for _ in range(2):
        before = Path("real").stat()
        cli(*command, path)
        after = Path("real").stat()
        assert (after.st_ino != before.st_ino, stat.S_IMODE(after.st_mode)) == (True, 0o600)
        assert after.st_size > 0
    assert Path(path).is_symlink()


@each_writer
def test_a_read_only_file_is_kept(cli, command, path):
    Path(path).touch(0o444)
    assert "cannot replace the file: Permission denied" in cli(*command, path, exit_code=1)
    assert Path(path).read_bytes() == b""


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_a_replaced_file_keeps_its_owner(cli):
    Path("out").touch()
    os.chown("out", 1234, 5678)
    cli("convert", "m.onnx", "out")
    after = Path("out").stat()
    assert (after.st_uid, after.st_gid, after.st_size > 0) == (1234, 5678, True)


@each_writer
def test_only_a_regular_file_is_replaced(cli, command, path):
    for make, remove in [(os.mkdir, os.rmdir), (os.mkfifo, os.unlink)]:
        make(path)
        assert "not a regular file" in cli(*command, path, exit_code=1)
        remove(path)


@each_writer
def test_a_kill_leaves_no_part_of_a_new_file(cli, command, path):
    limited = [
        "sh",
        "-c",
        'ulimit -c 0; ulimit -f 0; exec "$@"',
        "sh",
        cli.program,
        *map(str, command),
    ]
    done = subprocess.run([*limited, path], capture_output=True, check=False)
    assert done.returncode == -signal.SIGXFSZ
    assert sorted(os.listdir()) == ["m.onnx", "x.npy"]


def test_a_link_to_a_file_that_is_not_there_yet_is_followed(cli):
    Path("link").symlink_to("new.tier")
    cli("convert", "m.onnx", "link")
    assert tiercel.load("new.tier").inputs[0].name == "x"


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_an_input_is_kept_under_any_name(cli, link):
    link("x.npy", "out.npy")
    assert "overwrite x.npy" in cli("run", "m.onnx", "x.npy", "-o", "out.npy", exit_code=2)


def test_two_outputs_cannot_share_a_file(cli):
    assert "twice" in cli("run", "m.onnx", "x.npy", "-o", "a.npz", "-o", "./a.npz", exit_code=2)


@pytest.mark.parametrize("name", ["data", "d" * 200])
@pytest.mark.parametrize("writer", ["convert", "quantize", "npy"])
def test_external_data_is_kept_even_if_it_is_of_the_kind_being_written(cli, writer, name):
    command, data = WRITERS[writer][0], name + Path(WRITERS[writer][1]).suffix
    cli(*command, data)
    # This appends the weights to the file.
    source = onnx.load("m.onnx")
    for tensor in source.graph.initializer:
        onnx.external_data_helper.set_external_data(tensor, data)
    onnx.save(source, "m.onnx")
    before = Path(data).read_bytes()
    assert "which is being read" in cli(*command, data, exit_code=2)
    with pytest.raises(tiercel.InvalidArgumentError, match="which is being read"):
        tiercel.convert("m.onnx", data)
    assert Path(data).read_bytes() == before


@pytest.mark.parametrize("write", [tiercel.convert, tiercel.quantize])
def test_python_refuses_before_it_reads_the_model(write):
    before = Path("m.onnx").read_bytes()
    Path("damaged.onnx").write_bytes(before[:40])
    with pytest.raises(tiercel.InvalidArgumentError, match=r"m\.onnx: .* not a \.tier file"):
        write("damaged.onnx", "m.onnx")
    assert Path("m.onnx").read_bytes() == before
