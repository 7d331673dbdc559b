"""The contract of a packed decoder."""

import numpy as np
import pytest

import tiercel
from test.zoo.llama_folder import TINY, write
from test.zoo.packed import PackedDecoder


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = write(tmp_path_factory.mktemp("model"), TINY)
    tiercel.convert(folder, folder / "fp32.tier")
    tiercel.quantize(folder, folder / "int4.tier", method="int4")
    return folder


@pytest.fixture
def model(files):
    return tiercel.load(files / "fp32.tier")


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", ["fp32.tier", "int4.tier"])
def test_logits_do_not_depend_on_chunks_neighbours_or_threads(files, name, seed):
    random = np.random.default_rng(seed)
    texts = [random.integers(0, 512, length) for length in (600, 300, 40)]
    alone = tiercel.load(files / name, threads=1)
    expected = [PackedDecoder(alone, pages=10).step({0: ids}, all_rows=True) for ids in texts]
    decoder = PackedDecoder(tiercel.load(files / name, threads=3), pages=16)
    done = [0] * len(texts)
    while done != list(map(len, texts)):
        ends = [
            min(a + random.choice([0, 1, 1, 4, 90]), len(x))
            for a, x in zip(done, texts, strict=True)
        ]
        parts = [slice(*bounds) for bounds in zip(done, ends, strict=True)]
        found = decoder.step({i: texts[i][part] for i, part in enumerate(parts)}, all_rows=True)
        np.testing.assert_array_equal(
            found, np.concatenate([expected[i][part] for i, part in enumerate(parts)])
        )
        done = ends


def test_step_without_logits_still_fills_its_pages(model):
    expected = PackedDecoder(model, pages=1).step({"a": [1, 2, 3]})
    decoder = PackedDecoder(model, pages=1)
    inputs = decoder.inputs({"a": [1, 2]}, all_rows=False) | {"logit_rows": np.zeros(0, np.int32)}
    assert decoder.session.run(inputs)["logits"].shape == (0, 512)
    np.testing.assert_array_equal(decoder.step({"a": [3]}), expected)


def test_padding_touches_no_page(model):
    decoder = PackedDecoder(model, pages=3)
    inputs = decoder.inputs({"a": [1, 2, 3], "idle": []}, all_rows=True)
    expected = decoder.session.run(inputs)["logits"]
    before = [pool.numpy().tobytes() for pool in decoder.pools.values()]
    padded = {name: np.pad(inputs[name], (0, 5)) for name in ("input_ids", "positions")}
    np.testing.assert_array_equal(decoder.session.run(inputs | padded)["logits"], expected)
    assert [pool.numpy().tobytes() for pool in decoder.pools.values()] == before


@pytest.mark.parametrize(
    ("name", "values", "words"),
    [
        ("input_ids", [1, 512], "512"),
        ("query_offsets", [0, 3], "offset 1 to be from 0 to 2, found 3"),
        ("query_offsets", [0, 1, 2], "one more offset"),
        ("lengths", [1], "length 0 to be from 2 to 128, found 1"),
        ("lengths", [65], "page of sequence 0 to be from 0 to 1, found -1"),
        ("page_table", [[2, 0]], "page of sequence 0 to be from 0 to 1, found 2"),
        ("logit_rows", [2], "logit_rows"),
    ],
)
def test_bad_index_is_an_error_and_the_session_goes_on(model, name, values, words):
    decoder = PackedDecoder(model, pages=2)
    inputs = decoder.inputs({"a": [1, 2]}, all_rows=False)
    expected = decoder.session.run(inputs)["logits"]
    with pytest.raises(tiercel.InvalidArgumentError, match=words):
        decoder.session.run(inputs | {name: np.array(values, np.int32)})
    np.testing.assert_array_equal(decoder.session.run(inputs)["logits"], expected)


def test_only_a_pool_of_its_own_is_changed_in_place(model):
    decoder = PackedDecoder(model, pages=1)
    inputs = decoder.inputs({"a": [1]}, all_rows=False)
    array = np.zeros(decoder.pools["kv_pages.0"].shape, np.float16)
    with pytest.raises(tiercel.InvalidArgumentError, match=r"'kv_pages\.0'.*wrapped memory"):
        decoder.session.run(inputs | {"kv_pages.0": array})
    assert not array.any()
    with pytest.raises(tiercel.InvalidArgumentError, match=r"overlaps input 'kv_pages\.1'"):
        decoder.session.run(inputs | {"kv_pages.0": inputs["kv_pages.1"]})
