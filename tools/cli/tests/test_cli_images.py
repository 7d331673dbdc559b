"""`run` on images, against what Pillow makes of the same files."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageOps

ANY_SIZE = [1, "height", "width", 3]
ORIENTATION_TAG = 0x0112
DIGITS = Path(__file__).absolute().parents[3] / "examples/digits"


def noise(height=37, width=53, channels=3):
    return np.random.default_rng(0).integers(0, 256, (height, width, channels), np.uint8)


@pytest.fixture
def decode(cli, identity):
    return lambda *arguments: cli.output(identity(ANY_SIZE, np.uint8), *arguments)[0]


@pytest.mark.parametrize(
    ("mode", "name", "options"),
    [
        ("RGB", "a.png", {}),
        ("L", "a.png", {}),
        ("1", "a.png", {}),
        ("P", "a.png", {}),
        ("P", "a.png", {"transparency": 0}),
        ("LA", "a.png", {}),
        ("RGBA", "a.png", {}),
        ("RGB", "a.jpg", {}),
        ("L", "a.jpg", {}),
        ("CMYK", "a.jpg", {}),
        ("RGB", "a.jpg", {"progressive": True, "subsampling": 0}),
        ("RGB", "a.png", {"format": "JPEG"}),
    ],
)
def test_decodes_as_a_viewer_does(decode, mode, name, options):
    source = Image.fromarray(noise(channels=4))
    (source if "A" in mode else source.convert("RGB")).convert(mode).save(name, **options)
    seen = Image.open(name).convert("RGBA")
    expected = Image.alpha_composite(Image.new("RGBA", seen.size, "white"), seen).convert("RGB")
    assert_allclose(decode(name).astype(int), expected, atol=1)


def test_scales_16_bits(decode):
    Image.fromarray(noise()[..., 0].astype(np.uint16) * 257).save("deep.png")
    assert_array_equal(decode("deep.png")[..., 1], noise()[..., 0])


@pytest.mark.parametrize("name", ["a.jpg", "a.png"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_turns_upright(decode, name, orientation):
    exif = Image.Exif()
    exif[ORIENTATION_TAG] = orientation
    Image.fromarray(noise()).save(name, exif=exif)
    assert_allclose(decode(name).astype(int), ImageOps.exif_transpose(Image.open(name)), atol=1)


@pytest.mark.parametrize("method", ["nearest", "bilinear", "bicubic"])
@pytest.mark.parametrize(("height", "width"), [(9, 16), (81, 70), (37, 20), (1, 1), (224, 224)])
# At even sizes, many a centre lies exactly between two pixels.
@pytest.mark.parametrize("size", [(37, 53), (480, 640), (64, 100)])
def test_resizes_as_pillow_does(decode, method, size, height, width):
    image = Image.fromarray(noise(*size))
    image.save("a.png")
    found = decode("a.png", "--resize", f"{height}x{width}", "--filter", method).astype(int)
    expected = image.resize((width, height), Image.Resampling[method.upper()])
    assert_array_equal(found, expected)


def test_applies_and_prints_every_option(cli, identity):
    image = Image.fromarray(noise())
    image.save("a.png")
    options = ["--resize", "21", "--crop", "16", "--channel-order", "BGR", "--range", "255"]
    options += ["--mean", "100,110,120", "--std", "50"]
    printed = cli("run", identity(["n", 3, 16, 16]), *options, "a.png", "-o", "out.npy")
    assert (
        "PNG 37x53, resized to 21x30 (bilinear), centre cropped to 16x16, BGR, range 0 to 255, "
        "mean 100,110,120, std 50, float32 1x3x16x16 (channels first)"
    ) in printed
    pixels = np.asarray(image.resize((30, 21), Image.Resampling.BILINEAR))[2:18, 7:23, ::-1]
    expected = (pixels - np.float32([100, 110, 120])) / 50
    assert_allclose(np.load("out.npy")[0].transpose(1, 2, 0), expected, atol=1.01 / 50)


def test_fits_an_image_to_the_model_by_default(cli, identity):
    image = Image.fromarray(noise(20, 40))
    image.save("a.png")
    expected = np.asarray(image.convert("L").resize((20, 10), Image.Resampling.BILINEAR))
    found = cli.output(identity([1, 10, 10]), "a.png")
    assert_allclose(found[0], expected[:, 5:15] / 255, atol=1.01 / 255)


@pytest.mark.parametrize("name", ["a.png", "a.jpg"])
def test_refuses_a_cut_image(cli, identity, name):
    Image.fromarray(noise()).save(name)
    Path(name).write_bytes(Path(name).read_bytes()[:-200])
    assert f"{name}: cannot decode" in cli("run", identity(ANY_SIZE), name, exit_code=1)


@pytest.mark.parametrize(
    ("shape", "options", "exit_code", "reason"),
    [
        ([1, 3, 8, 8], ["--mean", "123,117,104"], 2, "--range 255"),
        ([1, 3, 8, 8], ["--mean", "0.5,0.5"], 2, "one per channel (3), found 2"),
        ([1, 3, 8, 8], ["--std", "0"], 2, "above 0"),
        ([1, 3, 8, 8], ["--crop", "9"], 2, "the model takes 8x8"),
        ([1, 3, 8, 8], ["--resize", "0"], 2, "--resize"),
        ([1, 3, 8, 8], ["--resize", "7"], 1, "cannot crop 8x8 from 7x10"),
        ([1, 3, 8, 3], [], 2, "--layout"),
        ([1, 5, 8, 8], [], 2, "1 or 3 channels"),
        ([1, 8], [], 2, "input 'x' (float32 1 x 8)"),
    ],
)
def test_refuses_options_that_do_not_suit(cli, identity, shape, options, exit_code, reason):
    Image.fromarray(noise()).save("a.png")
    assert reason in cli("run", identity(shape), "a.png", *options, exit_code=exit_code)


def test_the_demo_names_its_samples(cli):
    samples = sorted(DIGITS.glob("samples/*.png"))
    assert len(samples) == 10
    report = cli.json("run", DIGITS / "digits.onnx", *samples, "--labels", DIGITS / "labels.txt")
    names = [run["outputs"][0]["top"][0][0]["label"] for run in report["runs"]]
    assert names == [sample.stem for sample in samples]
