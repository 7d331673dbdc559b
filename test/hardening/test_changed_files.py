"""A `.tier` file that is damaged or changed gives the right answer, or an error that names it."""

import os
import shutil

import numpy as np
import onnx.parser
import pytest
from onnx import numpy_helper

import tiercel

X = {"x": np.ones((1, 512), np.float32)}


def convert_product(path, weight):
    model = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["": 21]>
        g (float[1, 512] x) => (float[1, 512] y) { y = MatMul(x, w) }""")
    weights = np.full((512, 512), weight, np.float32)
    model.graph.initializer.append(numpy_helper.from_array(weights, "w"))
    path.with_suffix(".onnx").write_bytes(model.SerializeToString())
    tiercel.convert(path.with_suffix(".onnx"), path)
    return path


def overwrite(path):
    shutil.copyfile(convert_product(path.with_name("new.tier"), 2), path)


def truncate(path):
    path.write_bytes(path.read_bytes()[:5000])


def zero_the_tail(path):
    path.write_bytes(path.read_bytes()[:-100] + bytes(100))


@pytest.fixture
def path(tmp_path):
    return convert_product(tmp_path / "model.tier", 1)


@pytest.mark.parametrize("change", [overwrite, truncate, zero_the_tail])
def test_a_change_is_an_error_until_the_weights_are_read_and_harmless_after(path, change):
    cold, warm, copied = tiercel.load(path), tiercel.load(path), tiercel.load(path, copy_file=True)
    warm.run(X)
    change(path)
    with pytest.raises(tiercel.InvalidModelError, match=r"model\.tier"):
        cold.run(X)
    warm.release_memory()
    for model in (warm, copied):
        assert (model.run(X)["y"] == 512).all()


def test_a_deleted_file_still_serves(path):
    model = tiercel.load(path)
    path.unlink()
    assert (model.run(X)["y"] == 512).all()


def test_a_descriptor_that_the_host_reused_is_not_closed(path):
    number = os.dup(0)
    os.close(number)  # The next file to be opened gets it.
    model = tiercel.load(path)
    assert os.path.samestat(os.fstat(number), path.stat())
    os.close(number)
    with path.with_name("log").open("w") as log:
        assert log.fileno() == number
        with pytest.raises(tiercel.FileError, match=r"model\.tier"):
            model.run(X)
        del model
        assert os.write(number, b"still open") == 10


def test_a_model_that_is_loaded_again_keeps_the_number_of_its_lost_descriptor(path):
    number = os.dup(0)
    os.close(number)
    model = tiercel.load(path)
    os.close(number)
    model = tiercel.load(path)
    assert (model.run(X)["y"] == 512).all()


def test_damage_is_found_however_the_file_is_loaded(path):
    assert (tiercel.load(path, map_file=True).run(X)["y"] == 512).all()
    zero_the_tail(path)
    for model in (tiercel.load(path, map_file=True), tiercel.load(path.read_bytes())):
        with pytest.raises(tiercel.InvalidModelError, match="damaged"):
            model.run(X)
    for option in ("verify_weights", "copy_file"):
        with pytest.raises(tiercel.InvalidModelError, match=r"model\.tier: the file is damaged"):
            tiercel.load(path, **{option: True})
