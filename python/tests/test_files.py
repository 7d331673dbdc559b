import gc
import subprocess
import sys

import numpy as np
import pytest

import tiercel


@pytest.mark.parametrize("path_name", ["onnx_path", "tier_path"])
@pytest.mark.parametrize(
    "form",
    [str, lambda p: p, lambda p: p.read_bytes(), lambda p: memoryview(bytearray(p.read_bytes()))],
    ids=["str", "path", "bytes", "memoryview"],
)
def test_every_form_of_source_loads(request, affine, path_name, form):
    model = tiercel.load(form(request.getfixturevalue(path_name)))
    gc.collect()
    affine.check(model.run(affine.inputs()), affine.inputs())


def test_contents_decide_the_format_and_not_the_name(affine, onnx_path, tier_path):
    misnamed = (
        onnx_path.rename(onnx_path.with_name("modèle \udcff.tier")),
        tier_path.rename(onnx_path),
    )
    for path in misnamed:
        affine.check(tiercel.load(path).run(affine.inputs()), affine.inputs())


def test_describes_itself(model):
    float32 = np.dtype(np.float32)
    assert (model.device, model.precision) == ("cpu", "fp32")
    assert model.inputs == (
        tiercel.ValueInfo("x", float32, ("batch", 3)),
        tiercel.ValueInfo("bias", float32, (2,)),
    )
    assert model.outputs == tuple(
        tiercel.ValueInfo(n, float32, ("batch", 2)) for n in ["y", "relu"]
    )


def test_without_optimization_nothing_is_fused(onnx_bytes):
    source = onnx_bytes("g (float[3] x) => (float[3] y) { a = Neg(x) \n y = Abs(a) }")
    inputs = {"x": np.array([1, -2, 3], np.float32)}
    plain = tiercel.load(source, optimize=False)
    assert plain.run(inputs)["y"].tolist() == [1, 2, 3]
    assert len(plain.profile(inputs)) > len(tiercel.load(source).profile(inputs))


def test_a_tier_file_cannot_be_unoptimized(tier_path):
    for source in (tier_path, tier_path.read_bytes()):
        with pytest.raises(tiercel.InvalidArgumentError, match="needs a source model"):
            tiercel.load(source, optimize=False)


def test_the_files_precision_is_a_default_that_load_overrides(affine, onnx_path, tmp_path):
    tiercel.convert(onnx_path, tmp_path / "half.tier", precision="fp16")
    with pytest.raises(tiercel.UnsupportedError, match="fp16"):
        tiercel.load(tmp_path / "half.tier")
    model = tiercel.load(tmp_path / "half.tier", precision="fp32")
    affine.check(model.run(affine.inputs()), affine.inputs())


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(tiercel.FileError, match=r"absent\.tier"):
        tiercel.load(tmp_path / "absent.tier")
    with pytest.raises(tiercel.Error, match=tmp_path.name):
        tiercel.load(tmp_path)


def test_a_cut_or_foreign_file_is_named(tier_path):
    for contents in (tier_path.read_bytes()[:100], b"", b"<html>Not found</html>"):
        tier_path.write_bytes(contents)
        with pytest.raises(tiercel.InvalidModelError, match=r"affine\.tier"):
            tiercel.load(tier_path)
        with pytest.raises(tiercel.InvalidModelError):
            tiercel.load(contents)


def test_a_failed_conversion_keeps_the_target(onnx_bytes, onnx_path, tier_path):
    before = tier_path.read_bytes()
    onnx_path.write_bytes(onnx_bytes("g (float[1] x) => (float[1] y) { y = acme.Frobnicate(x) }"))
    with pytest.raises(tiercel.Error, match="Frobnicate"):
        tiercel.convert(onnx_path, tier_path)
    assert tier_path.read_bytes() == before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"device": "tpu"}, "tpu"),
        ({"device": 0}, "device: expected a string"),
        ({"device": "cpu\0"}, "device: expected a string"),
        ({"precision": "fp12"}, "fp12"),
        ({"threads": 0}, "threads: expected a positive integer"),
        ({"threads": 2**40}, "threads: expected a positive integer"),
        ({"threads": "2"}, "threads: expected a positive integer"),
    ],
)
def test_a_wrong_option_is_named(tier_path, options, message):
    with pytest.raises(tiercel.InvalidArgumentError, match=message):
        tiercel.load(tier_path, **options)


@pytest.mark.parametrize("source", [None, 3, "a\0b"])
def test_a_source_that_is_no_path_is_refused(source):
    with pytest.raises(tiercel.InvalidArgumentError, match="source: expected a path"):
        tiercel.load(source)


def test_a_missing_gpu_is_an_error(tier_path):
    with pytest.raises(tiercel.DeviceError):
        tiercel.load(tier_path, device="cuda:63")


def test_the_memory_limit_holds_and_the_model_survives_it(affine, tier_path):
    model = tiercel.load(tier_path, threads=1, host_memory_limit=8 << 20)
    with pytest.raises(tiercel.OutOfMemoryError):
        model.run(affine.inputs(batch=2_000_000))
    affine.check(model.run(affine.inputs()), affine.inputs())


def test_the_package_carries_the_command_line(onnx_path, tier_path):
    target = tier_path.with_name("other.tier")
    subprocess.run([sys.executable, "-m", "tiercel", "convert", onnx_path, target], check=True)
    assert target.read_bytes() == tier_path.read_bytes()


def test_importing_it_first_leaves_python_its_own_cpp_library():
    subprocess.run([sys.executable, "-c", "import tiercel, onnx"], check=True)
