"""Strings, sequences, optionals, maps and the narrow types, from ONNX to Python and back."""

import ml_dtypes
import numpy as np
import onnx
import onnx.parser
import pytest
from onnx import helper

import tiercel

HEADER = '<ir_version: 12, opset_import: ["": 25, "ai.onnx.ml": 3]>'


@pytest.fixture(params=[True, False], ids=["optimized", "plain"])
def load(request):
    def load_text(text):
        model = onnx.parser.parse_model(HEADER + text)
        return tiercel.load(model.SerializeToString(), optimize=request.param)

    return load_text


def floats(*values):
    return np.array(values, np.float32)


def lists(sequence):
    return [item.tolist() for item in sequence]


NARROW = [
    "float8_e4m3fn",
    "float8_e4m3fnuz",
    "float8_e5m2",
    "float8_e5m2fnuz",
    "float4_e2m1fn",
    "float8_e8m0fnu",
    "int4",
    "uint4",
    "int2",
    "uint2",
]


def cast(array, to):
    code = helper.np_dtype_to_tensor_dtype(np.dtype(to))
    node = helper.make_node("Cast", ["x"], ["y"], to=code, saturate=0, round_mode="nearest")
    return tiercel.backend.run_node(node, [array])[0]


@pytest.mark.parametrize("name", NARROW)
def test_every_narrow_value_decodes_and_encodes(name):
    dtype = np.dtype(getattr(ml_dtypes, name))
    bits = (ml_dtypes.finfo if "float" in name else ml_dtypes.iinfo)(dtype).bits
    narrow = np.arange(2**bits, dtype=np.uint8).view(dtype)
    wide = narrow.astype(np.float32)
    np.testing.assert_array_equal(cast(narrow, np.float32), wide)
    np.testing.assert_array_equal(cast(wide, dtype).astype(np.float32), wide)


@pytest.mark.parametrize("name", NARROW[:5])
def test_narrow_floats_round_to_nearest_even(name):
    dtype = np.dtype(getattr(ml_dtypes, name))
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16).astype(np.float32)
    numbers = halves[~np.isnan(halves)]
    np.testing.assert_array_equal(
        cast(numbers, dtype).astype(np.float32), numbers.astype(dtype).astype(np.float32)
    )


def test_strings_are_compared_joined_and_split(load):
    model = load("""g (string[n] x)
            => (bool[n] known, string[n] loud, string[n, ?] parts, int64[n] counts) {
        word = Constant<value_string = "é b">()
        known = Equal(x, word)
        loud = StringConcat(x, word)
        parts, counts = StringSplit(x)
    }""")
    for x in (
        ["é b", "", " a  b c "],
        np.array(["é b", "", " a  b c "]),
        np.array([b" a  b c ", b"", "é b".encode()])[::-1],
    ):
        y = model.run({"x": x})
        assert y["known"].tolist() == [True, False, False]
        assert y["loud"].dtype == object
        assert y["loud"].tolist() == ["é bé b", "é b", " a  b c é b"]
        assert y["parts"].tolist() == [["é", "b", ""], ["", "", ""], ["a", "b", "c"]]
        assert y["counts"].tolist() == [2, 0, 3]
    for wrong in ([1], ["a\0b"], floats(1)):
        with pytest.raises(tiercel.InvalidArgumentError, match="input 'x'"):
            model.run({"x": wrong})


def test_numbers_become_text_and_come_back(load):
    model = load("""g (float[n] x, string[m] s) => (string[n] text, float[n] back, int64[m] whole) {
        text = Cast<to = 8>(x)
        back = Cast<to = 1>(text)
        whole = Cast<to = 7>(s)
    }""")
    x = floats(0.1, 100, -1e-7, 3e38, np.inf, np.nan)
    y = model.run({"x": x, "s": ["-9007199254740993", "2.9", " 1e3 "]})
    assert y["text"].tolist() == ["0.1", "100", "-1e-07", "3e+38", "INF", "NaN"]
    np.testing.assert_array_equal(y["back"], x)
    assert y["whole"].tolist() == [-9007199254740993, 2, 1000]
    with pytest.raises(tiercel.InvalidArgumentError, match="expected a number, found '1x'"):
        model.run({"x": x, "s": ["1x"]})


def test_stop_words_go_whatever_their_case(load):
    model = load("""g (string[1, n] x) => (string[1, ?] y) {
        y = StringNormalizer<stopwords = ["Über"], case_change_action = "UPPER">(x)
    }""")
    assert model.run({"x": [["üBER", "été"]]})["y"].tolist() == [["ÉTÉ"]]
    assert model.run({"x": [["über"]]})["y"].tolist() == [[""]]


def test_a_sequence_is_edited_at_positions_given_at_run_time(load):
    model = load("""g (seq(float[?]) s, float[?] x, int64 i)
            => (seq(float[?]) more, seq(float[?]) fewer, float[?] item, float[?] all, int64 n) {
        more = SequenceInsert(s, x, i)
        fewer = SequenceErase(s, i)
        item = SequenceAt(s, i)
        all = ConcatFromSequence<axis = -1>(more)
        n = SequenceLength(more)
    }""")
    assert model.inputs[0].containers == ("sequence",)
    inputs = {"s": [floats(1), floats(2, 3)], "x": floats(9)}
    y = model.run({**inputs, "i": -1})
    assert (lists(y["more"]), lists(y["fewer"])) == ([[1], [9], [2, 3]], [[1]])
    assert (y["item"].tolist(), y["all"].tolist(), y["n"]) == ([2, 3], [1, 9, 2, 3], 3)
    assert lists(model.run({**inputs, "i": 2}, ["more"])["more"]) == [[1], [2, 3], [9]]
    for position, output in [(3, "more"), (-3, "more"), (2, "fewer"), (-3, "item")]:
        with pytest.raises(tiercel.InvalidArgumentError, match="index"):
            model.run({**inputs, "i": position}, [output])
    with pytest.raises(tiercel.InvalidArgumentError, match="expected a list"):
        model.run({**inputs, "s": floats(1), "i": 0})


def test_a_loop_fills_a_sequence_that_is_then_stacked(load):
    model = load("""g (int64 n, float[2] x) => (float[2, ?] y) {
        none = SequenceEmpty()
        all = Loop(n, , none) <body = b (int64 i, bool c, seq(float) s) => (bool d, seq(float) t) {
            d = Identity(c)
            f = Cast<to = 1>(i)
            scaled = Mul(x, f)
            t = SequenceInsert(s, scaled)
        }>
        y = ConcatFromSequence<axis = -1, new_axis = 1>(all)
    }""")
    assert model.run({"n": 3, "x": floats(1, 2)})["y"].tolist() == [[0, 1, 2], [0, 2, 4]]


@pytest.mark.parametrize("length", ["5", "n"])
def test_splitting_and_mapping(load, length):
    model = load(f"""g (float[{length}] x) => (seq(float) y) {{
        two = Constant<value_int = 2>()
        parts = SplitToSequence(x, two)
        y = SequenceMap(parts) <body = b (float[?] p) => (float[?] q) {{ q = Neg(p) }}>
    }}""")
    assert lists(model.run({"x": floats(1, 2, 3, 4, 5)})["y"]) == [[-1, -2], [-3, -4], [-5]]


def test_an_optional_may_be_none_or_left_out(load):
    model = load("""g (optional(float[?]) x)
            => (bool has, optional(float[?]) same, float[?] value) {
        has = OptionalHasElement(x)
        same = Identity(x)
        value = OptionalGetElement(x)
    }""")
    y = model.run({"x": floats(4)})
    assert (y["has"], y["same"].tolist(), y["value"].tolist()) == (True, [4], [4])
    for inputs in ({}, {"x": None}):
        assert model.run(inputs, ["has", "same"]) == {"has": False, "same": None}
        with pytest.raises(tiercel.InvalidArgumentError, match="found an empty one"):
            model.run(inputs)


def test_maps_go_in_and_come_out(load):
    model = load("""g (map(string, float) x) => (seq(map(int64, float)) y) {
        row = ai.onnx.ml.DictVectorizer<string_vocabulary = ["a", "b", "c"]>(x)
        y = ai.onnx.ml.ZipMap<classlabels_int64s = [7, 8, 9]>(row)
    }""")
    assert (model.outputs[0].containers, model.outputs[0].key_dtype) == (
        ("sequence", "map"),
        np.int64,
    )
    assert model.run({"x": {"c": 3, "other": 5, "a": 1}})["y"] == [{7: 1, 8: 0, 9: 3}]
    assert model.run({"x": {}})["y"] == [{7: 0, 8: 0, 9: 0}]


@pytest.mark.parametrize(("form", "expected"), [("DENSE", [1.5, 2]), ("SPARSE", [0, 1.5, 0, 2, 0])])
def test_a_map_is_cast_in_the_order_of_its_keys(load, form, expected):
    model = load(f"""g (map(int64, string) x) => (float[1, ?] y) {{
        y = ai.onnx.ml.CastMap<map_form = "{form}", max_map = 5>(x)
    }}""")
    assert model.run({"x": {3: "2", 1: "1.5"}})["y"].tolist() == [expected]


def test_metadata_cannot_pose_as_an_attachment(tmp_path):
    source = onnx.parser.parse_model(HEADER + "g (float[1] x) => (float[1] y) { y = Neg(x) }")
    helper.set_model_props(source, {"\0tokenizer": "abc"})
    onnx.save(source, tmp_path / "m.onnx")
    assert tiercel.load(tmp_path / "m.onnx").metadata == {"": "abc"}


def test_an_initializer_among_the_inputs_is_a_default_unless_frozen(tmp_path):
    source = onnx.parser.parse_model(
        HEADER + "g (float[1] x, float[1] w = {3}) => (float[1] y) { y = Mul(x, w) }"
    )
    helper.set_model_props(source, {"alphabet": "abc"})
    onnx.save(source, tmp_path / "m.onnx")
    model = tiercel.load(tmp_path / "m.onnx")
    assert model.metadata == {"alphabet": "abc"}
    assert model.run({"x": floats(2)})["y"] == 6
    assert model.run({"x": floats(2), "w": floats(5)})["y"] == 10
    tiercel.convert(tmp_path / "m.onnx", tmp_path / "m.tier", freeze_defaults=True)
    assert [value.name for value in tiercel.load(tmp_path / "m.tier").inputs] == ["x"]


@pytest.mark.parametrize("rows", [0, 1, 300])
def test_each_row_becomes_a_map(load, rows):
    model = load("""g (float[N, 2] x) => (seq(map(string, float)) y) {
        y = ai.onnx.ml.ZipMap<classlabels_strings = ["no", "yes"]>(x)
    }""")
    x = np.arange(2 * rows, dtype=np.float32).reshape(2, rows).T
    assert model.run({"x": x})["y"] == [{"no": i, "yes": rows + i} for i in range(rows)]


def test_maps_with_other_keys_and_values_come_back(load):
    model = load("""g (seq(map(int64, string)) x) => (seq(map(int64, string)) y) {
        y = Identity(x)
    }""")
    maps = [{1: "a", 2: "b"}, {}, {2: "c", 3: "d"}]
    assert model.run({"x": maps})["y"] == maps
