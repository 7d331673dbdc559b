import numpy as np
import onnx
import onnx.parser
import pytest
from onnx import numpy_helper

import tiercel

RANDOM = np.random.default_rng(0)


def normal(*shape, dtype=np.float32):
    return RANDOM.standard_normal(shape).astype(dtype)


def weights(*shape, dtype=np.float32):
    """Scaled so that a product keeps the size of its input, more or less."""
    return normal(*shape, dtype=dtype) / dtype(np.sqrt(max(shape[0], np.prod(shape[1:]))))


@pytest.fixture
def save(tmp_path):
    """Writes a graph in ONNX's text syntax, in which each node is named like its output."""

    def name_nodes(graph):
        for node in graph.node:
            node.name = node.output[0]
            for attribute in node.attribute:
                name_nodes(attribute.g)

    def write(text, **constants):
        model = onnx.parser.parse_model('<ir_version: 10, opset_import: ["": 21]>' + text)
        name_nodes(model.graph)
        model.graph.initializer.extend(numpy_helper.from_array(v, k) for k, v in constants.items())
        (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
        return tmp_path / "model.onnx"

    return write


@pytest.fixture
def target(tmp_path):
    return tmp_path / "model.tier"


@pytest.fixture
def perceptron(save):
    """Its sizes are no multiples of a block, and its columns differ widely in scale."""
    text = """perceptron (float[batch, 72] x) => (float[batch, 9] y) {
        up = MatMul(x, w1)
        biased = Add(up, b)
        hidden = Relu(biased)
        y = MatMul(hidden, w2)
    }"""
    spread = np.geomspace(0.01, 1, 150, dtype=np.float32)
    w2 = weights(150, 9) / np.sqrt(spread[:, None])
    return save(text, w1=weights(72, 150) * spread, b=normal(150) * spread, w2=w2)


def rows(count=4, batch=64):
    return [{"x": normal(batch, 72)} for _ in range(count)]


def error_of(source, target, feed):
    exact, found = (tiercel.load(path).run(feed)["y"].astype(float) for path in (source, target))
    return np.linalg.norm(found - exact) / np.linalg.norm(exact)


def product_kernels(target, feed):
    steps = tiercel.load(target).profile(feed)
    return [step.kernel for step in steps if step.op in ("Conv", "MatMul", "BlockMatMul")]


@pytest.mark.parametrize(
    ("method", "stored", "bound"),
    [("static-int8", "int8", 0.05), ("dynamic-int8", "int8", 0.06), ("int4", "int4", 0.15)],
)
def test_each_method_is_close_and_reports_its_true_error(perceptron, target, method, stored, bound):
    unseen = rows(1)
    report = tiercel.quantize(
        perceptron, target, method=method, samples=rows(), test_samples=unseen
    )
    assert [(s.name, s.type, s.reason, s.weight_count) for s in report.steps] == [
        ("up", stored, "", 72 * 150),
        ("y", stored, "", 150 * 9),
    ]
    error = error_of(perceptron, target, unseen[0])
    assert 0 < error < bound
    assert report.outputs == (tiercel.QuantizedOutput("y", 1, pytest.approx(error, rel=1e-3)),)
    assert all(0 < step.weight_error < bound for step in report.steps)
    assert target.stat().st_size < perceptron.stat().st_size / 2.5
    kernels = product_kernels(target, unseen[0])
    assert len(kernels) == 2
    assert all(("block" if method == "int4" else "int8") in kernel for kernel in kernels)
    assert not any(kernel.startswith("reference") for kernel in kernels)


def test_convolutions_pass_bytes_to_each_other(save, target):
    text = """net (float[batch, 3, 12, 12] x) => (float[batch, 16, 12, 12] y) {
        stem = Conv<pads = [1, 1, 1, 1]>(x, w0)
        grouped = Conv<pads = [1, 1, 1, 1], group = 2>(stem, w1)
        active = Relu(grouped)
        depthwise = Conv<pads = [1, 1, 1, 1], group = 16>(active, w2)
        sum = Add(depthwise, active)
        y = Conv(sum, w3)
    }"""
    shapes = [(16, 3, 3, 3), (16, 8, 3, 3), (16, 1, 3, 3), (16, 16, 1, 1)]
    source = save(text, **{f"w{i}": weights(*shape) for i, shape in enumerate(shapes)})
    feeds = [{"x": normal(8, 3, 12, 12) + 1} for _ in range(3)]
    report = tiercel.quantize(source, target, samples=feeds[1:])
    assert [(step.name, step.type, step.reason) for step in report.steps] == [
        ("stem", "float32", "it has few input channels"),
        *((name, "int8", "") for name in ("grouped", "depthwise", "y")),
    ]
    assert error_of(source, target, feeds[0]) < 0.03
    steps = [s for s in tiercel.load(target).profile(feeds[0]) if "int8" in s.kernel]
    assert [step.dtype for step in steps] == [np.uint8, np.uint8, np.float32]


def test_a_rare_outlier_is_clipped_and_the_mean_is_kept(save, target):
    # Every weight but the largest rounds down by 0.4 of a step.
    w = np.full((64, 16), 10.4 / 127, np.float32)
    w[0] = 1
    source = save("m (float[batch, 64] x) => (float[batch, 16] y) { y = MatMul(x, w) }", w=w)
    x = RANDOM.uniform(0, 1, (20000, 64)).astype(np.float32)
    unseen = {"x": x[-100:].copy()}
    x[0, 0] = 3
    step = tiercel.quantize(source, target, samples=[{"x": x}]).steps[0]
    assert step.input_error < 0.9 * (3 / 255 / np.sqrt(12)) / np.sqrt(1 / 3)
    assert error_of(source, target, unseen) < step.weight_error / 4


def test_dynamic_int8_rounds_each_row_and_column_by_its_largest(save, target):
    def rounded(values, axis):
        step = np.abs(values).max(axis, keepdims=True) / np.float32(127)
        return np.round(values / step).astype(float) * step

    w, x = weights(72, 20), normal(2, 5, 72)
    source = save("m (float[a, b, 72] x) => (float[a, b, 20] y) { y = MatMul(x, w) }", w=w)
    tiercel.quantize(source, target, method="dynamic-int8")
    found = tiercel.load(target).run({"x": x})["y"]
    np.testing.assert_allclose(found, rounded(x, -1) @ rounded(w, 0), atol=1e-5)


def test_a_dynamic_row_does_not_depend_on_its_batch(perceptron, target):
    tiercel.quantize(perceptron, target, method="dynamic-int8")
    x = normal(3, 72) * np.float32([[1], [1000], [0]])
    model = tiercel.load(target)
    alone = [model.run({"x": row[None]})["y"][0] for row in x]
    np.testing.assert_array_equal(model.run({"x": x})["y"], alone)
    assert np.isfinite(alone).all()


def test_int4_keeps_weights_that_four_bits_can_hold(save, target):
    codes = RANDOM.integers(-5, 11, (40, 130))
    codes[::16], codes[1::16] = -5, 10
    w = np.float32(codes * np.repeat(2.0 ** RANDOM.integers(-3, 3, (3, 130)), 16, axis=0)[:40])
    source = save("m (float[batch, 40] x) => (float[batch, 130] y) { y = MatMul(x, w) }", w=w)
    assert tiercel.quantize(source, target, method="int4", block_size=16).steps[0].weight_error == 0
    found = tiercel.load(target).run({"x": np.eye(40, dtype=np.float32)})["y"]
    np.testing.assert_allclose(found, w, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("method", ["static-int8", "dynamic-int8", "int4"])
@pytest.mark.parametrize(("dtype", "name"), [(np.float32, "float"), (np.float16, "float16")])
def test_embeddings_siblings_and_branches(save, target, method, dtype, name):
    text = """m (int64[n] ids, bool flag) => (T[n, 256] y) {
        x = Gather(table, ids)
        q = MatMul(x, wq)
        k = MatMul(x, wk)
        kt = Transpose(k)
        scores = MatMul(q, kt)
        mixed = MatMul(scores, x)
        y = If<then_branch = a() => (T[n, 256] inner) { inner = MatMul(mixed, w) },
               else_branch = b() => (T[n, 256] other) { other = Neg(mixed) }>(flag)
    }""".replace("T[", name + "[")
    shapes = {"table": (4096, 256), "wq": (256, 16), "wk": (256, 16), "w": (256, 256)}
    source = save(text, **{key: weights(*shape, dtype=dtype) * 8 for key, shape in shapes.items()})
    feed = {"ids": np.arange(-20, 20), "flag": True}
    report = tiercel.quantize(source, target, method=method, samples=[feed])
    reasons = {step.name: step.reason for step in report.steps}
    inside = "calibration does not reach inside If and Loop" if method == "static-int8" else ""
    no_weights = dict.fromkeys(["scores", "mixed"], "it has no constant weights")
    assert reasons == {"x": "", "q": "", "inner": inside} | no_weights
    assert error_of(source, target, feed) < (0.2 if method == "int4" else 0.03)
    assert target.stat().st_size < 1.4e6


SPIKED = 6


@pytest.fixture
def chain(save):
    """Makes ten products. One reads a channel that dwarfs the others, and that it ignores."""

    def make(ending="y = Identity(x10)", output="float[batch, 32] y"):
        lines = [f"s{i} = Add(x{i}, b{i}) x{i + 1} = MatMul(s{i}, w{i})" for i in range(10)]
        constants = {}
        for i in range(10):
            w = np.linalg.qr(normal(32, 32))[0]
            w[0] *= i != SPIKED
            b = np.float32([1000 * (i == SPIKED)] + [0.1] * 31)
            constants |= {f"w{i}": w, f"b{i}": b}
        text = f"m (float[batch, 32] x0) => ({output}) {{ {' '.join(lines)} {ending} }}"
        return save(text, **constants)

    return make


def chain_feeds(count):
    return [{"x0": normal(64, 32)} for _ in range(count)]


@pytest.mark.parametrize("count", [1, 8])
@pytest.mark.parametrize("method", ["static-int8", "dynamic-int8"])
def test_the_lossiest_step_stays_in_float_by_default(chain, target, method, count):
    source, samples, (unseen,) = chain(), chain_feeds(count), chain_feeds(1)
    report = tiercel.quantize(source, target, method=method, samples=samples)
    (spared,) = (step for step in report.steps if step.reason)
    assert (spared.name, spared.type) == (f"x{SPIKED + 1}", "float32")
    assert "budget" in spared.reason
    assert spared.output_error == pytest.approx(report.first_error, rel=0.1)
    assert report.outputs[0].error <= report.max_error == 0.1
    assert error_of(source, target, unseen) <= 0.1

    tiercel.quantize(source, target, method=method, samples=samples, max_error=np.inf)
    assert error_of(source, target, unseen) == pytest.approx(report.first_error, rel=0.2)
    assert report.first_error > 0.4


@pytest.mark.parametrize(
    "options", [{"method": "dynamic-int8"}, {"samples": [{"x0": np.ones((1, 32), np.float32)}]}]
)
def test_the_lossiest_step_is_found_with_no_sample_to_spare(chain, target, options):
    report = tiercel.quantize(chain(), target, **options)
    assert [step.name for step in report.steps if step.reason] == [f"x{SPIKED + 1}"]


def test_a_model_that_refuses_synthetic_inputs_needs_samples(save, target):
    source = save(
        """m (float[1, 32] x, int64[1] row) => (float[1, 32] y) {
            p = MatMul(x, w)  y = Gather(p, row)
        }""",
        w=normal(32, 32),
    )
    with pytest.raises(tiercel.InvalidArgumentError, match=r"give samples.*out of range"):
        tiercel.quantize(source, target, method="dynamic-int8")
    assert not target.exists()


@pytest.mark.parametrize(("method", "budget"), [("static-int8", 0.02), ("int4", 0.15)])
def test_a_tighter_budget_leaves_more_in_float(chain, target, method, budget):
    source, (unseen,) = chain(), chain_feeds(1)
    options = {"samples": chain_feeds(8), "test_samples": [unseen], "max_error": budget}
    report = tiercel.quantize(source, target, method=method, **options)
    assert 1 < sum(step.type == "float32" for step in report.steps) < 10
    assert budget / 2 < error_of(source, target, unseen) <= budget


def test_a_model_that_gives_only_classes_is_judged_by_them(chain, target):
    source, feeds = chain("y = ArgMax<axis = 1>(x10)", "int64[batch, 1] y"), chain_feeds(4)
    report = tiercel.quantize(source, target, method="dynamic-int8", samples=feeds)
    exact, found = ([tiercel.load(p).run(feed)["y"] for feed in feeds] for p in (source, target))
    assert report.outputs[0].error == np.mean(np.not_equal(exact, found)) <= 0.1
    assert report.first_error > 0.4


@pytest.mark.parametrize(
    ("ending", "output"),
    [
        ("z = Constant<value = float {1}>() big = Greater(x10, z) f = Flatten<axis = 0>(big) "
         "first = Constant<value = int64 {0}>() picks = Gather(f, first) y = Compress(x10, picks)",
         "float[n] y"),
        ("mask = Constant<value = float[2] {-1e30, 0}>() axes = Constant<value = int64[1] {2}>() "
         "wide = Unsqueeze(x10, axes) y = Add(wide, mask)", "float[batch, 32, 2] y"),
        ("y = SequenceConstruct(x10)", "seq(float[batch, 32]) y"),
    ],
    ids=["a size that the values decide", "masked scores", "a sequence"],
)  # fmt: skip
def test_no_form_of_output_hides_the_error(chain, target, ending, output):
    options = {"method": "dynamic-int8", "samples": chain_feeds(2), "max_error": np.inf}
    assert 0.4 < tiercel.quantize(chain(ending, output), target, **options).first_error < 2


@pytest.mark.parametrize("method", ["static-int8", "dynamic-int8"])
@pytest.mark.parametrize(("kind", "code"), [("int64", 7), ("string", 8)])
def test_classes_are_measured_beside_a_float_output(chain, target, method, kind, code):
    ending = f"best = ArgMax<axis = 1>(x10) y = Cast<to = {code}>(best) e = Relu(x1)"
    source = chain(ending, f"{kind}[batch, 1] y, float[batch, 32] e")
    feeds = chain_feeds(4)
    report = tiercel.quantize(source, target, method=method, samples=feeds, test_samples=feeds)
    exact, found = ([tiercel.load(p).run(feed)["y"] for feed in feeds] for p in (source, target))
    assert [output.name for output in report.outputs] == ["y", "e"]
    assert report.outputs[0].error == np.mean(np.not_equal(exact, found)) <= 0.1
    assert report.first_error > 0.4


@pytest.fixture
def product(save):
    """A model that quantizes well, and what follows its product `p`."""

    def make(ending, outputs="float[n, 64] y", **constants):
        text = f"m (float[n, 64] x) => ({outputs}) {{ p = MatMul(x, w) {ending} }}"
        return save(text, w=weights(64, 64), **constants)

    return make


def product_feeds(count=4):
    return [{"x": normal(16, 64)} for _ in range(count)]


def test_near_ties_in_the_order_of_measured_scores_are_no_error(product, target):
    source = product("y, ids = TopK(p, k)", "float[n, 64] y, int64[n, 64] ids", k=np.int64([64]))
    (feed,) = feeds = product_feeds(1)
    report = tiercel.quantize(source, target, method="dynamic-int8", samples=feeds, max_error=0.02)
    exact, found = (tiercel.load(path).run(feed)["ids"] for path in (source, target))
    assert np.mean(exact != found) > 0.02
    (output,) = report.outputs
    assert output.error == pytest.approx(error_of(source, target, feed), rel=1e-3)


@pytest.mark.parametrize(("count", "batch", "seen"), [(1, 1, 1), (1, 8, 0), (2, 1, 0)])
def test_the_report_says_whether_calibration_saw_the_sample(product, target, count, batch, seen):
    feeds = [{"x": normal(batch, 64)} for _ in range(count)]
    report = tiercel.quantize(product("y = Relu(p)"), target, samples=feeds, max_error=0.5)
    assert (report.compared_samples, report.seen_samples) == (1, seen)


@pytest.mark.parametrize("seed", ["", "<seed = 3.0>"])
@pytest.mark.parametrize("method", ["static-int8", "dynamic-int8"])
def test_both_models_draw_the_same_noise(product, target, method, seed):
    source = product(f"noise = RandomNormalLike{seed}(p) y = Add(p, noise)")
    feeds = product_feeds(8)
    report = tiercel.quantize(source, target, method=method, samples=feeds)
    assert 0.002 < report.first_error < 0.02
    first, second = (tiercel.load(target).run(feeds[0])["y"] for _ in range(2))
    assert np.array_equal(first, second) == bool(seed)


SELECTIONS = {
    "values": ("f = Reshape(p, flat) big = Greater(f, least) y = Compress(f, big)", "float[k] y"),
    "places": ("big = Greater(p, least) y = NonZero(big)", "int64[2, k] y"),
}


@pytest.mark.parametrize(("ending", "output"), SELECTIONS.values(), ids=SELECTIONS)
def test_an_item_more_or_less_is_a_small_error(product, target, ending, output):
    source = product(ending, output, flat=np.int64([-1]), least=np.float32(1))
    report = tiercel.quantize(source, target, method="dynamic-int8", samples=product_feeds(16))
    assert report.outputs[0].sample_count < 16
    assert 0.002 < report.first_error < 0.04


def test_one_item_gained_and_one_lost_count_as_two(save, target):
    # With a scale of 1 for each row and 1 / 127 for each column, x is rounded to integers.
    text = """m (float[1, 64] x) => (int64[2, k] y) {
        p = MatMul(x, w)  big = Greater(p, t)  y = NonZero(big)
    }"""
    x, least = np.full((1, 64), 127, np.float32), np.full(64, 1, np.float32)
    x[0, [0, -1]], least[[0, -1]] = (5.4, 5.6), (5.2, 5.8)
    source = save(text, w=np.eye(64, dtype=np.float32), t=least)
    report = tiercel.quantize(source, target, method="dynamic-int8", samples=[{"x": x}])
    assert report.outputs[0].sample_count == 1
    assert report.outputs[0].error == pytest.approx(1 / 32)


def test_a_selection_does_not_hide_wrong_values(save, target):
    text = """m (float[n, 64] x) => (float[k] y) {
        p = MatMul(x, w)  f = Reshape(p, flat)  big = Greater(f, least)  y = Compress(f, big)
    }"""
    w, feeds = weights(64, 64), product_feeds()
    w[0] = 0
    for feed in feeds:
        feed["x"][:, 0] = 250  # The others are rounded to multiples of 2.
    source = save(text, w=w, flat=np.int64([-1]), least=np.float32(1))
    with pytest.raises(tiercel.InvalidArgumentError, match=r"expected an error of at most 0\.3"):
        tiercel.quantize(source, target, method="dynamic-int8", samples=feeds, max_error=0.3)


def test_an_infinity_in_one_model_is_one_wrong_element(product, target):
    source = product("t = Mul(p, k) s = Softmax(t) y = Log(s)", k=np.float32(32))
    feed = {"x": normal(256, 64)}
    report = tiercel.quantize(source, target, method="dynamic-int8", samples=[feed])
    exact, found = (tiercel.load(path).run(feed)["y"].astype(float) for path in (source, target))
    both, one = np.isfinite(exact) & np.isfinite(found), np.isfinite(exact) != np.isfinite(found)
    error = np.linalg.norm(exact[both] - found[both]) / np.linalg.norm(exact[both])
    assert one.any()
    assert report.first_error == pytest.approx(error + one.sum() / (both | one).sum(), rel=1e-3)


@pytest.mark.parametrize(
    ("ending", "outputs"),
    [
        ("low = Sub(p, far) y = Sqrt(low)", "float[n, 64] y"),
        ("low = Sub(p, far) y = Sqrt(low) z = Relu(x)", "float[n, 64] y, float[n, 64] z"),
        ("big = Greater(p, far) y = NonZero(big)", "int64[2, k] y"),
    ],
)
def test_outputs_with_nothing_to_compare_do_not_pass(product, target, ending, outputs):
    source = product(ending, outputs, far=np.float32(1000))
    with pytest.raises(tiercel.InvalidArgumentError, match=r"refuses synthetic.*'y' has nothing"):
        tiercel.quantize(source, target, method="dynamic-int8")
    with pytest.raises(tiercel.InvalidArgumentError, match=r"give others.*'y' has nothing"):
        tiercel.quantize(source, target, samples=product_feeds())
    assert not target.exists()
    report = tiercel.quantize(source, target, samples=product_feeds(), max_error=np.inf)
    assert np.isnan([report.first_error, report.outputs[0].error]).all()


@pytest.mark.parametrize(("count", "stride"), [(2, 4), (10, 4), (200, 8)])
def test_calibration_does_not_see_the_samples_that_measure(perceptron, target, count, stride):
    feeds = rows(count, batch=16)
    report = tiercel.quantize(perceptron, target, samples=feeds, max_error=np.inf)
    held = feeds[::stride]
    assert (report.calibration_samples, report.compared_samples) == (count - len(held), len(held))
    unseen = {"x": np.concatenate([feed["x"] for feed in held])}
    assert report.outputs[0].error == pytest.approx(error_of(perceptron, target, unseen), rel=1e-3)
    written = target.read_bytes()
    for feed in held:
        feed["x"] *= 3
    tiercel.quantize(perceptron, target, samples=feeds, max_error=np.inf)
    assert target.read_bytes() == written


def test_named_nodes_stay_in_float(perceptron, target):
    report = tiercel.quantize(perceptron, target, method="dynamic-int8", float_nodes=["u*"])
    assert [step.type for step in report.steps] == ["float32", "int8"]
    assert ["int8" in kernel for kernel in product_kernels(target, rows(1)[0])] == [False, True]
    assert np.isnan(report.outputs[0].error)


def test_a_generator_may_reuse_its_arrays(perceptron, target):
    feeds = rows()
    tiercel.quantize(perceptron, target, samples=feeds)
    expected = target.read_bytes()

    def refill(buffer):
        for feed in feeds:
            buffer[...] = feed["x"]
            yield {"x": buffer}

    stages = []
    samples = refill(np.empty((72, 64), np.float32).T)
    tiercel.quantize(perceptron, target, samples=samples, progress=lambda *at: stages.append(at))
    assert target.read_bytes() == expected
    ends = [(stage, total) for stage, done, total in stages if done == total]
    assert ends == [("calibrating", 4), ("quantizing", 3)]


def test_a_folder_gives_what_its_arrays_do(perceptron, target, tmp_path):
    feeds = rows(2)
    tiercel.quantize(perceptron, target, samples=feeds)
    expected = target.read_bytes()
    (tmp_path / "samples/more").mkdir(parents=True)
    np.save(tmp_path / "samples/0.npy", feeds[0]["x"])
    np.savez(tmp_path / "samples/more/1.npz", label=np.zeros(1), **feeds[1])
    for other in ("labels.txt", "._0.npy"):
        (tmp_path / "samples" / other).write_text("other")
    report = tiercel.quantize(perceptron, target, samples=tmp_path / "samples")
    assert target.read_bytes() == expected
    assert report.skipped_files == (str(tmp_path / "samples/labels.txt"),)


def test_what_progress_raises_ends_the_work(perceptron, target):
    def interrupt(stage, done, total):
        if done == 1:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        tiercel.quantize(perceptron, target, method="int4", progress=interrupt)
    assert not target.exists()


def with_value(value):
    x = np.zeros((72, 4), np.float32).T
    x[2, 5] = value
    return {"x": x}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "needs samples"),
        ({"samples": []}, "samples: expected at least one sample"),
        ({"samples": rows(1)[0]}, "samples: expected a path or dicts"),
        ({"samples": "absent"}, "absent: cannot open"),
        ({"samples": [*rows(1), {}]}, r"samples\[1\]: .*'x'"),
        ({"samples": [{"x": normal(4, 71)}]}, r"samples\[0\]: .*'x'.*71"),
        ({"samples": [with_value(np.nan)]}, r"samples\[0\]: input 'x'.*NaN at \[2, 5\]"),
        ({"samples": rows(1), "test_samples": [with_value(-np.inf)]}, r"test_samples\[0\].*infin"),
        ({"samples": [{"x": normal(0, 72)}]}, "zero or empty in every sample"),
        ({"samples": rows(), "max_error": 1e-5}, "at most 1e-05, found 0.0.* whichever steps"),
        ({"samples": rows(), "max_error": 0}, "max_error: expected a positive"),
        ({"samples": rows(), "max_error": 5}, "between 0 and 1"),
        ({"method": "int3"}, "found 'int3'"),
        ({"method": "int4", "block_size": 24}, "multiple of 16"),
        ({"method": "dynamic-int8", "block_size": 32}, "only the method int4"),
        ({"method": "int4", "float_nodes": ["down"]}, "none named 'down'"),
        ({"method": "int4", "float_nodes": ["*"]}, "a reason against each"),
        ({"samples": ".", "pictures": tiercel.PictureOptions(mean="a")}, "mean: expected numbers"),
    ],
)
def test_a_wrong_argument_is_named_and_nothing_is_written(perceptron, target, options, message):
    tiercel.convert(perceptron, target)
    before = target.read_bytes()
    with pytest.raises(tiercel.Error, match=message):
        tiercel.quantize(perceptron, target, **options)
    assert target.read_bytes() == before


def test_a_sample_on_which_the_model_overflows_is_named(save, target):
    text = "m (float[n, 16] x) => (float[n, 4] y) { e = Exp(x) y = MatMul(e, w) }"
    samples = [{"x": np.full((1, 16), value, np.float32)} for value in (1, 100)]
    with pytest.raises(tiercel.InvalidArgumentError, match=r"samples\[1\].*at the input of 'y'"):
        tiercel.quantize(save(text, w=weights(16, 4)), target, samples=samples)


def test_the_source_is_not_overwritten(perceptron):
    with pytest.raises(tiercel.InvalidArgumentError, match="which is being read"):
        tiercel.quantize(perceptron, perceptron, method="int4")
