"""Source files that are damaged, or that change while they are converted."""

import hashlib
import os
import resource
import shutil
import threading

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import tiercel

WIDTH = 512
LAYERS = 8
ONES = {"x": np.ones((1, WIDTH), np.float32)}


def write_model(models, path, value=1, external=True):
    """Gives LAYERS * WIDTH * value in each place, for ONES."""
    products = "\n".join(f"y{i} = MatMul(x, w{i})" for i in range(LAYERS))
    terms = ", ".join(f"y{i}" for i in range(LAYERS))
    shape = f"float[1, {WIDTH}]"
    model = models.parse(f"m ({shape} x) => ({shape} y) {{ {products} y = Sum({terms}) }}")
    weights = np.full((WIDTH, WIDTH), value, np.float32)
    model.graph.initializer.extend(numpy_helper.from_array(weights, f"w{i}") for i in range(LAYERS))
    path.parent.mkdir(exist_ok=True)
    onnx.save(model, path, save_as_external_data=external, location="m.data")
    return path


def value_of(model):
    [value] = set(model.run(ONES)["y"].ravel() / (LAYERS * WIDTH))
    return value


@pytest.mark.parametrize("spelling", [str.lower, str.upper])
def test_the_checksum_of_external_data(models, tmp_path, spelling):
    path, data = write_model(models, tmp_path / "m.onnx"), tmp_path / "m.data"
    with data.open("ab") as file:
        file.write(b"no tensor reads this")
    model = onnx.load(path, load_external_data=False)
    digest = spelling(hashlib.sha1(data.read_bytes()).hexdigest())
    model.graph.initializer[-1].external_data.add(key="checksum", value=digest)
    path.write_bytes(model.SerializeToString())
    assert value_of(tiercel.load(path)) == 1
    with data.open("r+b") as file:
        file.write(b"\1")
    with pytest.raises(tiercel.InvalidModelError, match=rf"m\.onnx.*m\.data.*SHA-1.*{digest}"):
        tiercel.load(path)


@pytest.mark.parametrize("victim", ["m.onnx", "m.data"])
@pytest.mark.parametrize("change", ["truncate", "overwrite"])
def test_a_change_between_the_stages_of_quantizing(models, tmp_path, victim, change):
    path = write_model(models, tmp_path / "m.onnx", external=victim == "m.data")
    other = write_model(models, tmp_path / "other/m.onnx", 2, external=victim == "m.data")

    def progress(stage, done, total):
        if stage == "calibrating" and done == total:
            replacement = b"" if change == "truncate" else other.with_name(victim).read_bytes()
            (tmp_path / victim).write_bytes(replacement)

    with pytest.raises(OSError, match=f"{victim} changed while"):
        tiercel.quantize(path, tmp_path / "m.tier", samples=[ONES], progress=progress)
    assert not (tmp_path / "m.tier").exists()


@pytest.mark.parametrize("victim", ["m.onnx", "m.data"])
def test_a_file_that_is_copied_over_during_conversions(models, tmp_path, victim):
    """Each gives one version's answer or an error that names the model."""
    path = write_model(models, tmp_path / "m.onnx", external=victim == "m.data")
    for value in (1, 2):
        write_model(models, tmp_path / f"{value}/m.onnx", value, external=victim == "m.data")
    for attempt in range(30):
        copy = tmp_path / f"{attempt % 2 + 1}/{victim}", tmp_path / victim
        writer = threading.Timer(attempt / 2000, shutil.copyfile, copy)
        writer.start()
        try:
            assert value_of(tiercel.load(path, threads=1)) in (1, 2)
        except tiercel.Error as error:
            assert "m.onnx" in str(error)
        writer.join()
    assert value_of(tiercel.load(path)) == 2


def test_more_external_files_than_may_be_open(models, tmp_path):
    count = 200
    terms = ", ".join(f"w{i}" for i in range(count))
    model = models.parse(f"m (float[1] x) => (float[1] y) {{ y = Sum(x, {terms}) }}")
    model.graph.initializer.extend(
        numpy_helper.from_array(np.float32([i]), f"w{i}") for i in range(count)
    )
    separately = {"all_tensors_to_one_file": False, "size_threshold": 0}
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True, **separately)
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (len(os.listdir("/proc/self/fd")) + 50, limits[1]))
    try:
        loaded = tiercel.load(tmp_path / "m.onnx")
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert loaded.run({"x": np.float32([0])})["y"] == sum(range(count))
