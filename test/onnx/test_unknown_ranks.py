"""Ranks, and lengths of lists, that only the run knows."""

import numpy as np
import pytest

import tiercel

CONSTANTS = """<float[3, 2] w = {1, 2, 3, 4, 5, 7}, float[3] v = {1, 2, 4}, int64[1] two = {2},
    int64 last = {-1}>"""


def squeezing(models, nodes, opset=21):
    text = f"g (float[a, b, 1, 3] x) => (y) {CONSTANTS} {{ s = Squeeze(x)  {nodes} }}"
    return models.parse(text, opset)


@pytest.mark.parametrize("opset", [12, 21])
@pytest.mark.parametrize(
    "nodes",
    [
        "y = Softmax<axis = -1>(s)",
        "y = LogSoftmax<axis = -1>(s)",
        "y = Hardmax<axis = 0>(s)",
        "y = Flatten(s)",
        "t, y = TopK(s, two)",
        "y = ArgMax<axis = -1, keepdims = 0>(s)",
        "y = Transpose(s)",
        "y = ReduceMean(s)",
        "y = ReduceL2<keepdims = 0>(s)",
        "y = Concat<axis = -1>(s, s)",
        "y = Gather<axis = -1>(s, two)",
        "y = CumSum(s, last)",
        "y = MatMul(s, w)",
        "y = MatMul(s, v)",
        "m = MatMul(s, w)  p = Softmax<axis = -1>(m)  y = Flatten<axis = 0>(p)",
        "y = LpNormalization(s)",
        "q = SplitToSequence<axis = -1>(s)  y = SequenceAt(q, last)",
        'r = Relu(s)  y = Einsum<equation = "...i,...i->...">(s, r)',
    ],
)
def test_after_squeezing_every_unit_axis(models, nodes, opset):
    model = squeezing(models, nodes, opset)
    for shape in [(1, 1, 1, 3), (4, 1, 1, 3), (2, 4, 1, 3)]:
        models.compare(model, {"x": models.floats(*shape)})


def test_an_integer_product_of_any_rank(models):
    operands = "q, f, z = DynamicQuantizeLinear(s)  c = Cast<to = 2>(w)"
    model = squeezing(models, f"{operands}  y = MatMulInteger(q, c, z)")
    for shape in [(1, 1, 1, 3), (4, 1, 1, 3), (2, 4, 1, 3)]:
        models.compare(model, {"x": models.floats(*shape)})


def test_one_row_of_features_or_many(models):
    model = squeezing(models, "y = ai.onnx.ml.LinearRegressor<coefficients = [1.0, 2.0, 4.0]>(s)")
    model.opset_import.add(domain="ai.onnx.ml", version=1)
    for rows in (1, 4):
        models.compare(model, {"x": models.floats(rows, 1, 1, 3)})


def test_sizes_of_an_image_whose_number_another_input_tells(models):
    grid = models.parse("g (float[1, 2, 3] x, int64[n] p) => (y) { y = AffineGrid(x, p) }")
    models.compare(grid, {"x": models.floats(1, 2, 3), "p": np.int64([1, 1, 3, 4])})
    folding = models.parse("""g (float[1, 4, 6] x, int64[n] p) => (y) <int64[2] block = {2, 2}> {
        y = Col2Im(x, p, block) }""")
    models.compare(folding, {"x": models.floats(1, 4, 6), "p": np.int64([3, 4])})


def test_a_normalization_of_any_rank(models):
    model = squeezing(models, "y = LayerNormalization(s, v, v)")
    for shape in [(1, 1, 1, 3), (2, 4, 1, 3)]:
        models.compare(model, {"x": models.floats(*shape)})


def test_a_rank_that_the_operator_does_not_take(models):
    model = models.load(squeezing(models, "[rows] y = Softmax<axis = -2>(s)"))
    with pytest.raises(tiercel.Error, match=r"rows: expected 's' to have rank 2, 3, .* or 10"):
        model.run({"x": models.floats(1, 1, 1, 3)})
    assert model.run({"x": np.zeros((2, 1, 1, 3), np.float32)})["y"].tolist() == [[0.5] * 3] * 2


def test_a_node_that_no_rank_suits(models):
    with pytest.raises(tiercel.UnsupportedError, match=r"'rows'.*attribute 'leak'"):
        models.load(squeezing(models, "[rows] y = Softmax<leak = 1>(s)"))


def test_too_many_combinations_of_ranks_are_refused(models):
    nodes = " ".join(f"r{i} = Squeeze(x{i})" for i in range(5))
    inputs = ", ".join(f"float[a{i}, b{i}] x{i}" for i in range(5))
    product = 'y = Einsum<equation = "...,...,...,...,...">(r0, r1, r2, r3, r4)'
    with pytest.raises(tiercel.UnsupportedError, match=r"more than \d{6} steps"):
        models.load(models.parse(f"g ({inputs}) => (y) {{ {nodes} {product} }}", 21))


def test_many_nodes_of_unknown_rank(models):
    nodes = " ".join(f"s{i + 1} = Softmax(s{i})" for i in range(200))
    model = squeezing(models, f"s0 = Relu(s) {nodes} y = Relu(s200)")
    models.compare(model, {"x": models.floats(2, 1, 1, 3)})


@pytest.mark.parametrize(
    ("nodes", "lists"),
    [
        ("y = Slice(x, p, q)", [([1], [3]), ([0, 1], [1, -1])]),
        ("e = Neg(q)  y = Slice(x, p, e, q)", [([0], [1]), ([0, 1], [2, 1])]),
        ("a = Constant<value_ints = [2]>()  y = Slice(x, p, q, a)", [([1], [3])]),
        ("y = ReduceSum(x, p)", [([1], []), ([0, -1], []), ([], [])]),
        ("y = ReduceMax<keepdims = 0>(x, p)", [([1], []), ([0, -1], []), ([], [])]),
        ("y = ReduceSum<noop_with_empty_axes = 1>(x, p)", [([1], []), ([], [])]),
        ("y = Pad(x, p, , q)", [([1, 2], [1]), ([1, 0, 2, 1], [-1, 0])]),
        ("u = Unsqueeze(x, p)  y = Squeeze(u, q)", [([0, 1], [1]), ([0, 2], [])]),
        ("r = Reshape(x, p)  y = Softmax(r)", [([-1], []), ([2, 2, -1], [])]),
    ],
)
def test_lists_of_any_length(models, nodes, lists):
    model = models.parse(f"g (float[2, 3, 4] x, int64[m] p, int64[n] q) => (y) {{ {nodes} }}")
    for p, q in lists:
        models.compare(model, {"x": models.floats(2, 3, 4), "p": np.int64(p), "q": np.int64(q)})


def test_a_loop_that_crops_and_resizes_boxes(models):
    """In the form that tf2onnx gives TensorFlow's crop_and_resize."""
    text = """g (float[b, 5, 6, 2] x, float[n, 4] boxes, int32[n] images, int64 count) => (y)
        <int64[1] one = {1}, int32[1] next = {1}, int32[1] first = {0}, int64[1] zero = {0},
         int64[1] two = {2}, int64[1] four = {4}, int64[2] size = {3, 4}, float[0] none = {},
         float[2] zeros = {0, 0}, float[2] ones = {1, 1}, bool always = {1}> {
        y = Loop(count, always) <body = b (int64 i, bool c) => (bool d, crop) {
            d = Identity(c)
            at = Unsqueeze<axes = [0]>(i)
            end = Add(at, one)
            from = Slice(images, at, end)
            to = Add(from, next)
            image = Slice(x, from, to, first)
            planes = Transpose<perm = [0, 3, 1, 2]>(image)
            shape = Shape(planes)
            kept = Slice(shape, zero, two)
            sizes = Concat<axis = 0>(kept, size)
            row = Slice(boxes, at, end, zero)
            box = Reshape(row, four)
            low = Slice(box, zero, two)
            high = Slice(box, two, four)
            roi = Concat<axis = 0>(zeros, low, ones, high)
            resized = Resize<mode = "linear", coordinate_transformation_mode = "tf_crop_and_resize">
                (planes, roi, none, sizes)
            pixels = Transpose<perm = [0, 2, 3, 1]>(resized)
            crop = Squeeze<axes = [0]>(pixels) }> }"""
    boxes = np.float32([[0.1, 0.2, 0.8, 0.9], [0, 0, 1, 1], [0.5, 0.4, 0.7, 0.6]])
    feeds = {"boxes": boxes, "images": np.int32([1, 0, 1]), "count": np.array(3)}
    models.compare(models.parse(text, 11), {"x": models.floats(2, 5, 6, 2), **feeds})
