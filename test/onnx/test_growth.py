"""Jobs that are linear stay so: in time, in memory, and off the reference kernels."""

import numpy as np
import onnxruntime
import pytest

LOOP = """
g (int64 n, float[2] x) => (seq(float[2]) all, float[2] last, float[?, 2] seen) {{
  start = {start}
  all, last, seen = Loop(n, , start, x) <
  body = b (int64 i, bool go, items, v) => (more, longer, w, u) {{
    more = Identity(go)
    w = Add(v, x)
    {body}
  }}>
}}
"""
APPENDS = "longer = SequenceInsert(items, w)  u = Neg(w)"
BODIES = {
    "one item": APPENDS,
    "two items": "a = SequenceInsert(items, w)  b = Identity(a)  longer = SequenceInsert(b, x)"
    "  u = Neg(w)",
    "at the front": "zero = Constant<value = int64 {0}>()  longer = SequenceInsert(items, w, zero)"
    "  u = Neg(w)",
    "reads the result": "longer = SequenceInsert(items, w)  u = SequenceAt(longer, i)",
    "reads in a branch": """longer = SequenceInsert(items, w)
        u = If(go) <
          then_branch = t () => (c) {
            k = SequenceLength(items)  f = CastLike(k, w)  c = Mul(f, w)
          },
          else_branch = e () => (d) { d = Identity(w) }>""",
    "drops the item": "spare = SequenceInsert(items, w)  longer = Identity(items)  u = Neg(w)",
}


@pytest.mark.parametrize("start", ["SequenceEmpty()", "SequenceConstruct(x, x)"])
@pytest.mark.parametrize("body", BODIES)
def test_a_loop_builds_its_sequence(models, start, body):
    model = models.parse(LOOP.format(start=start, body=BODIES[body]))
    oracle = onnxruntime.InferenceSession(model.SerializeToString())
    for optimize in (True, False):
        loaded = models.load(model, optimize=optimize)
        for n in (0, 1, 5):
            feeds = {"n": np.array(n), "x": np.array([1, 2], np.float32)}
            for found, wanted in zip(
                loaded.run(feeds).values(), oracle.run(None, feeds), strict=True
            ):
                assert [item.tolist() for item in found] == [item.tolist() for item in wanted]


def test_appending_in_a_loop_copies_only_the_new_item(models):
    loaded = models.load(models.parse(LOOP.format(start="SequenceEmpty()", body=APPENDS)))
    feeds = {"n": np.array(4000), "x": np.ones(2, np.float32)}
    items = loaded.run(feeds)["all"]
    assert (len(items), items[-1][0]) == (4000, 4001)
    # The two long outputs are each written once, after the last iteration.
    sizes = [int(np.prod(step.shape)) for step in loaded.profile(feeds)]
    assert [size for size in sizes if size > 2] == [4000, 8000]


@pytest.mark.parametrize("dtype", [np.uint8, np.float16, np.float32])
@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize("antialias", [0, 1])
def test_shrinking_a_photograph_needs_less_memory_than_it(models, dtype, mode, antialias):
    photograph = np.full((1, 3, 3000, 4000), 7, dtype)
    model, feeds = models.node(
        "Resize", [photograph, None, None, [1, 3, 224, 224]], mode=mode, antialias=antialias
    )
    session = models.load(model).session()
    np.testing.assert_allclose(session.run(feeds)["y0"], 7, rtol=1e-6)
    assert session.arena_bytes <= photograph.nbytes


@pytest.mark.parametrize("dtype", [np.float64, np.int32, np.int64])
@pytest.mark.parametrize(
    ("op", "other"),
    [("Sub", "x"), ("MatMul", "x"), ("ReduceMin", [0]), ("CumSum", 1), ("ArgMax", None)],
)
def test_every_type_has_a_kernel(models, dtype, op, other):
    x = (models.floats(70, 70) * 99).astype(dtype)
    model, feeds = models.node(op, [x] if other is None else [x, x if other == "x" else other])
    models.compare(model, feeds)
    kernels = [step.kernel for step in models.load(model).profile(feeds)]
    assert not [kernel for kernel in kernels if kernel.startswith("reference")]
