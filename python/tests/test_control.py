"""Custom operators, interruption and memory."""

import threading

import numpy as np
import onnx.parser
import pytest

import tiercel

CUSTOM = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["": 21, "com.example": 1]>
    g (float[n] x) => (float[n] y, int64 count) {
        scaled, count = com.example.Scale<by = 3.0, label = "a">(x)
        y = Neg(scaled)
    }""").SerializeToString()

ENDLESS = """g (int64 n) => (int64 y) {
    y = Loop(n, , n) <body = b (int64 i, bool c, int64 s) => (bool d, int64 t) {
        d = Identity(c)
        t = Identity(i)
    }>
}"""


def scale(x, by, label):
    return x * by, len(x) + len(label)


def test_a_custom_operator_runs_from_onnx_and_from_a_converted_file(tmp_path):
    (tmp_path / "m.onnx").write_bytes(CUSTOM)
    with pytest.raises(tiercel.UnsupportedError, match="Scale"):
        tiercel.convert(tmp_path / "m.onnx", tmp_path / "m.tier")
    tiercel.convert(
        tmp_path / "m.onnx", tmp_path / "m.tier", custom_operators=["com.example.Scale"]
    )
    for source in (CUSTOM, tmp_path / "m.tier"):
        y = tiercel.load(source, operators={"com.example.Scale": scale}).run({"x": [1, 2]})
        assert (y["y"].tolist(), y["count"]) == ([-3, -6], 3)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x, **_: 1 / 0, "ZeroDivisionError"),
        (lambda x, **_: x, "expected 2 results, found 1"),
        (lambda x, **_: (x, 0.5), "Cannot cast"),
    ],
)
def test_a_custom_operator_that_fails_fails_the_run(function, message):
    with pytest.raises(tiercel.Error, match=message):
        tiercel.load(CUSTOM, operators={"com.example.Scale": function}).run({"x": [1]})


def test_a_run_times_out_or_is_cancelled(onnx_bytes):
    session = tiercel.load(onnx_bytes(ENDLESS)).session()
    session.timeout = 0.01
    with pytest.raises(tiercel.TimedOutError):
        session.run({"n": 2**62})
    session.timeout = None
    ended = threading.Event()

    def cancel():
        while not ended.wait(0.005):
            session.cancel()

    canceller = threading.Thread(target=cancel)
    canceller.start()
    with pytest.raises(tiercel.CancelledError):
        session.run({"n": 2**62})
    ended.set()
    canceller.join()
    assert session.run({"n": 4})["y"] == 3


def test_memory_is_foretold_shared_and_given_back(model, affine):
    session = model.session()
    before = model.host_bytes
    peak = session.prepare({"x": (100_000, 3), "bias": (2,)})
    inputs = affine.inputs(100_000)
    outputs = session.run(inputs)
    assert model.host_bytes == model.device_bytes == peak
    other = model.session(share_arena_with=session)
    affine.check(other.run(inputs), inputs)
    del outputs, other
    session.release_memory()
    assert model.host_bytes - before < 100_000
    with pytest.raises(tiercel.InvalidArgumentError, match="shapes"):
        session.prepare({"x": 3})


def test_a_result_outlives_its_model(affine):
    inputs = affine.inputs()
    outputs = tiercel.load(affine.source).run(inputs)
    view = outputs["y"][1:]
    expected = np.array(view)
    del outputs
    np.testing.assert_array_equal(view, expected)
    assert view.flags.writeable


def test_a_session_keeps_a_cache_between_runs(onnx_bytes):
    model = tiercel.load(
        onnx_bytes("""g (float[2, n] past, float[2, 1] x)
            => (float[2, ?] present, float[2, 2] gram) {
        present = Concat<axis = 1>(past, x)
        turned = Transpose(present)
        gram = MatMul(present, turned)
    }""")
    )
    session = model.session(state={"past": "present"})
    columns = np.random.default_rng(0).integers(-3, 4, (2, 150)).astype(np.float32)
    for n in range(150):
        start = {"past": columns[:, :0]} if n == 0 else {}
        y = session.run({**start, "x": columns[:, n : n + 1]})
        assert list(y) == ["gram"]
        np.testing.assert_array_equal(y["gram"], columns[:, : n + 1] @ columns[:, : n + 1].T)


def test_a_merged_decoder_keeps_the_cache_that_it_gives_only_once(onnx_bytes):
    model = tiercel.load(
        onnx_bytes("""g (float[batch, 2] x, float[batch, 2] past, bool cached) => (y, present) {
        y, present = If(cached) <
            then_branch = t () => (sum, none) {
                sum = Add(x, past)
                none = Constant<value = float[0, 2] {}>()
            },
            else_branch = e () => (same, kept) {
                same = Identity(x)
                kept = Neg(x)
            }>
    }""")
    )
    session = model.session(state={"past": "present"})
    x = np.float32([[1, 2]])
    session.run({"x": x, "past": x * 0, "cached": False})
    for n in (2, 3):
        assert session.run({"x": n * x, "cached": True})["y"].tolist() == ((n - 1) * x).tolist()
    session.run({"x": x, "past": 5 * x, "cached": True})
    with pytest.raises(tiercel.InvalidArgumentError, match="'past'"):
        session.run({"x": x, "cached": True})
