"""PyTorch's models, converted and compiled, against PyTorch itself. `--device` applies to both."""

import copy
import gc
import weakref

import numpy as np
import pytest
import torch
from torch import nn

import tiercel
from tiercel._pytorch.indices import safe_limits


@pytest.fixture(autouse=True)
def fresh():
    torch.manual_seed(0)
    torch.compiler.reset()


@pytest.fixture
def device(pytestconfig, monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    return pytestconfig.getoption("device")


@pytest.fixture
def loaded(monkeypatch):
    """Weak references to the models that the backend makes."""
    models, load = [], tiercel.load

    def recording(*arguments, **options):
        model = load(*arguments, **options)
        models.append(weakref.ref(model))
        return model

    monkeypatch.setattr(tiercel, "load", recording)
    return models


def network():
    layers = nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.Dropout(), nn.Flatten(), nn.Linear(16, 3)
    return nn.Sequential(*layers)


def encoder():
    import transformers

    sizes = {"hidden_size": 32, "num_attention_heads": 2, "intermediate_size": 32, "vocab_size": 50}
    return transformers.BertModel(transformers.BertConfig(num_hidden_layers=1, **sizes)).eval()


def tokens(batch, length, device="cpu"):
    mask = torch.ones(batch, length, dtype=torch.int64, device=device)
    mask[-1, length // 2 + 1 :] = 0
    return {"input_ids": torch.randint(50, (batch, length), device=device), "attention_mask": mask}


def assert_close(ours, theirs):
    torch.testing.assert_close(ours, theirs, rtol=1e-4, atol=1e-4)


def run(model, inputs):
    return {name: torch.from_numpy(array) for name, array in model.run(inputs).items()}


def test_a_module_converts_for_any_batch_and_is_left_as_it_was(tmp_path, device):
    module = network()
    module[1].eval()
    tiercel.convert(module, tmp_path / "m.tier", example_inputs=(torch.randn(1, 3, 4, 4),))
    assert [part.training for part in module] == [True, False, True, True, True]
    model = tiercel.load(tmp_path / "m.tier", device=device)
    assert model.inputs[0].shape[1:] == (3, 4, 4)
    for batch in (1, 5):
        x = torch.randn(batch, 3, 4, 4)
        assert_close(run(model, {"input": x}), {"output": module.eval()(x)})


def test_an_encoder_keeps_its_names_and_takes_any_length(device):
    module = encoder()
    model = tiercel.load(module, example_inputs=tokens(1, 6), device=device)
    for batch, length in [(1, 1), (1, 9), (3, 20)]:
        inputs = tokens(batch, length)
        assert_close(run(model, inputs), dict(module(**inputs)))
    assert [value.shape[-1] for value in model.outputs] == [32, 32]
    # The checks of the sizes leave the whole run to one plan.
    assert model.session().prepare(dict.fromkeys(inputs, (2, 7))) > 0


class Branching(nn.Module):
    def forward(self, x):
        if x.shape[0] == 1:
            return x * 3, None, x - 1, x.max()
        return x + 1 if x.shape[1] % 2 == 0 and x.shape[1] // 2 > 2 else -x, None, x, x.min()


def test_sizes_that_would_take_another_branch_are_refused(device):
    model = tiercel.load(Branching(), example_inputs=torch.ones(2, 6), device=device)
    x = torch.randn(3, 8)
    assert_close(run(model, {"x": x}), {"output.0": x + 1, "output.2": x, "output.3": x.min()})
    for shape in [(1, 6), (2, 7), (2, 4)]:
        for output in model.outputs:
            with pytest.raises(tiercel.Error, match=r"exported for .*x\.shape"):
                model.run({"x": torch.ones(shape)}, [output.name])


class Related(nn.Module):
    def forward(self, x, y):
        return len(x) * (x.sum() + y.sum() if y.shape[1] == x.shape[1] + 2 else x.sum())


def test_sizes_that_the_module_fixes_or_relates_stay_so():
    model = tiercel.load(Related(), example_inputs=(torch.ones(2, 3), torch.ones(3, 5)))
    assert model.run({"x": torch.ones(2, 4), "y": torch.ones(1, 6)})["output"] == 28
    for x, y in [((3, 4), (1, 6)), ((2, 4), (1, 7))]:
        with pytest.raises(tiercel.InvalidArgumentError):
            model.run({"x": torch.ones(x), "y": torch.ones(y)})


def test_an_example_of_one_keeps_its_own_branch():
    x = torch.randn(1, 6)
    model = tiercel.load(Branching(), example_inputs=x)
    assert_close(run(model, {"x": x}), {"output.0": x * 3, "output.2": x - 1, "output.3": x.max()})
    with pytest.raises(tiercel.Error, match=r"shape"):
        model.run({"x": torch.ones(2, 6)})


def test_an_example_of_zeros_hides_no_branch():
    class Scaling(nn.Module):
        def forward(self, x):
            return x * 3 if x.shape[0] == 1 else -x

    model = tiercel.load(Scaling(), example_inputs=torch.zeros(1, 6))
    assert_close(run(model, {"x": torch.ones(1, 6)})["output"], torch.full((1, 6), 3.0))


def test_exported_programs_and_chosen_shapes():
    module, x = nn.Conv1d(2, 3, 1).eval(), torch.randn(2, 2, 5)
    shapes = ({2: 2 * torch.export.Dim("half", max=4) + 1},)
    program = torch.export.export(module, (x,), dynamic_shapes=shapes)
    models = [
        tiercel.load(program),
        tiercel.load(module, example_inputs=x, dynamic_shapes=shapes),
        tiercel.load(torch.onnx.export(program, dynamo=True, verbose=False)),
    ]
    x = torch.randn(2, 2, 7)
    for model in models:
        assert_close(*run(model, {"input": x}).values(), module(x))
    for length in (8, 11):
        with pytest.raises(tiercel.Error, match="exported for"):
            models[0].run({"input": torch.ones(2, 2, length)})


class Counting(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("calls", torch.zeros(()))

    def forward(self, x):
        self.calls += 1
        return x * self.calls


class DependsOnValues(nn.Module):
    def forward(self, x):
        return x if x.sum() > 0 else -x


@pytest.mark.parametrize(
    ("module", "examples", "error", "words"),
    [
        (nn.ReLU(), None, tiercel.InvalidArgumentError, "example_inputs: expected a tensor"),
        (nn.ReLU(), {"y": torch.ones(2)}, tiercel.InvalidArgumentError, "example_inputs: missing"),
        (Counting(), torch.ones(2), tiercel.UnsupportedError, "changes its own 'calls'"),
        (DependsOnValues(), torch.ones(2), tiercel.UnsupportedError, "PyTorch cannot export"),
    ],
)
def test_what_cannot_be_converted_is_explained(tmp_path, module, examples, error, words):
    with pytest.raises(error, match=words):
        tiercel.convert(module, tmp_path / "m.tier", example_inputs=examples)
    assert not list(tmp_path.iterdir())


def test_a_compiled_classifier_takes_changing_batches(device, loaded):
    import torchvision

    module = torchvision.models.resnet18().eval().to(device)
    compiled = torch.compile(module, backend="tiercel", fullgraph=True)
    with torch.inference_mode():
        for batch in (2, 3, 5, 2):
            x = torch.randn(batch, 3, 32, 32, device=device)
            assert_close(compiled(x), module(x))
    assert [len(model().inputs) for model in loaded] == [1, 1]


def test_a_compiled_encoder_takes_changing_batches_and_lengths(device, loaded):
    module = encoder().to(device)
    compiled = torch.compile(module, backend="tiercel", dynamic=True)
    with torch.no_grad():
        for batch, length in [(2, 6), (3, 9), (5, 4)]:
            inputs = tokens(batch, length, device)
            assert_close(dict(compiled(**inputs)), dict(module(**inputs)))
    assert [len(model().inputs) for model in loaded] == [2]


@pytest.mark.parametrize(("norm_first", "activation"), [(False, "relu"), (True, "gelu")])
@torch.no_grad()
def test_pytorchs_own_transformer_layers_compile(device, norm_first, activation):
    options = {"norm_first": norm_first, "activation": activation, "batch_first": True}
    layer = nn.TransformerEncoderLayer(8, 2, 16, **options).eval().to(device)
    x = torch.randn(3, 4, 8, device=device)
    padding = torch.arange(4, device=device) > torch.arange(3, device=device)[:, None]
    future = torch.ones(4, 4, dtype=torch.bool, device=device).triu(1)

    def function(x):
        attended = layer.self_attn(x, x, x, attn_mask=future)
        return layer(x), layer(x, src_key_padding_mask=padding), attended

    found = torch.compile(function, backend="tiercel", fullgraph=True)(x)
    # On a GPU, PyTorch's fused layer only approximates GELU.
    layer, padding, future = layer.cpu(), padding.cpu(), future.cpu()
    torch.testing.assert_close(found, function(x.cpu()), rtol=1e-4, atol=1e-4, check_device=False)


@torch.no_grad()
def test_compiled_modules_follow_their_own_weights_and_free_them(device, loaded):
    first, second = (nn.Sequential(nn.Linear(4, 3)).to(device) for _ in range(2))
    x = torch.randn(2, 4, device=device)

    def check(module):
        assert_close(torch.compile(module, backend="tiercel")(x), module(x))

    for module in (first, second, first):
        check(module)
    assert len(loaded) == 2
    second.load_state_dict(first.state_dict())
    check(second)
    second[0].bias.data = torch.ones(3, device=device)
    check(second)
    del second
    gc.collect()
    assert [model() is not None for model in loaded] == [True, False, False, False]


@torch.no_grad()
def test_every_write_to_a_weight_reaches_the_compiled_module(device, loaded):
    module = network().eval().to(device)
    x = torch.randn(2, 3, 4, 4, device=device)
    compiled = torch.compile(module, backend="tiercel")

    def check(conversions):
        for _ in range(2):
            assert_close(compiled(x), module(x))
        assert len(loaded) == conversions

    check(1)
    module[0].weight.data.mul_(1)
    check(1)
    module[0].weight.data.mul_(2)
    check(2)
    module.train()(x)
    module.eval()
    check(3)
    if device == "cpu":
        array = module[4].bias.detach().numpy()
        compiled(x)
        array += 1
        check(4)


@torch.no_grad()
def test_repeated_calls_read_their_own_arguments_and_report_bad_ones(device, monkeypatch):
    module = nn.Embedding(5, 3).to(device)
    compiled = torch.compile(module, backend="tiercel")
    batches = [torch.randint(5, (4, 2), device=device).T for _ in range(3)]
    compiled(batches[0])
    monkeypatch.setattr(tiercel.Model, "run", lambda *_: pytest.fail("took the slower way"))
    assert_close([compiled(x) for x in batches], [module(x) for x in batches])
    with pytest.raises(tiercel.InvalidArgumentError):
        compiled(batches[0] + 5)
    assert_close(compiled(batches[1]), module(batches[1]))


@torch.no_grad()
def test_a_call_does_not_fail_for_what_a_buffer_held_before(device):
    class Shifted(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("shift", torch.tensor([2]))

        def forward(self, table, ids):
            return table[ids + self.shift]

    module = Shifted().to(device)
    compiled = torch.compile(module, backend="tiercel")
    table, ids = torch.randn(4, 3, device=device), torch.tensor([0, 1], device=device)
    assert_close(compiled(table, ids), table[2:])
    module.shift.zero_()
    assert_close(compiled(table, ids + 2), table[2:])


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda table, ids: table.relu() * (ids > 0).sum() + table[torch.arange(5) // 2], {}),
        (lambda table, ids: nn.functional.embedding(ids.view(2, 2), table), {"ids": 5}),
        (lambda table, ids: table.index_select(1, ids).sum(0) + table[:, 0].sum(), {"ids": 3}),
        (lambda table, ids: nn.functional.embedding(ids + 1, table), None),
        (lambda table, ids: nn.functional.embedding(table.long(), table), None),
        (lambda table, ids: table.gather(0, ids[:, None]), None),
        (lambda table, ids: table.index_put((ids,), table[:4]), None),
    ],
)
def test_a_run_is_left_queued_only_if_its_indices_can_be_checked_first(function, expected):
    class Module(nn.Module):
        def forward(self, table, ids):
            return function(table, ids)

    examples = torch.rand(5, 3), torch.tensor([0, 1, 2, 1])
    program = torch.onnx.export(Module().eval(), examples, dynamo=True, verbose=False)
    assert safe_limits(program.model.graph) == expected


@torch.no_grad()
def test_a_modules_floats_are_not_passed_on_each_call_and_may_change(device):
    module = nn.Sequential(nn.LayerNorm(4)).to(device)
    compiled = torch.compile(module, backend="tiercel", dynamic=True)
    x = torch.randn(3, 4, device=device)
    for module[0].eps in (1e-5, 2.0):
        assert_close(compiled(x), module(x))
    assert not torch._dynamo.config.specialize_float
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        compiled(x)
    assert "aten::item" not in [event.name for event in profile.events()]


def test_loading_a_module_leaves_its_weights_cheap_to_watch(device, monkeypatch):
    module = torch.nn.Sequential(torch.nn.Linear(3, 4), torch.nn.BatchNorm1d(4)).eval().to(device)
    x = torch.randn(2, 3, device=device)
    tiercel.load(module, example_inputs=x, device=device)
    compiled = torch.compile(module, backend="tiercel")
    with torch.inference_mode():
        compiled(x)
        compiled(x)
        monkeypatch.setattr("tiercel._native.checksum", lambda _: pytest.fail("read the weights"))
        torch.testing.assert_close(compiled(x), module(x))


def test_old_floats_let_go_of_their_engines(device, loaded):
    compiled = torch.compile(lambda x, scale: x * scale, backend="tiercel", dynamic=True)
    x = torch.randn(3, device=device)
    for scale in (1.5, 2.5, 3.5, 4.5, 5.5, 6.5):
        assert_close(compiled(x, scale), x * scale)
    gc.collect()
    assert sum(model() is not None for model in loaded) == 4


def test_a_view_is_of_its_own_argument(device):
    compiled = torch.compile(lambda a, b: (a.view(-1), b * 2), backend="tiercel")
    x = torch.randn(3, 2, 2, device=device)
    for other in (1, 2):
        assert_close(compiled(x[0], x[other]), (x[0].view(-1), x[other] * 2))


def test_results_that_share_memory_still_do_after_a_break(device):
    def function(x):
        whole = x * 2
        row, columns = whole[0], whole.t()
        torch._dynamo.graph_break()
        row.zero_()
        return columns

    x = torch.randn(2, 3, device=device)
    assert_close(torch.compile(function, backend="tiercel")(x), function(x))


def test_changing_an_argument_that_overlaps_another_is_refused(device):
    compiled = torch.compile(lambda a, b: (a.add_(1), b * 2)[1], backend="tiercel")
    x = torch.zeros(3, 2, device=device)
    assert_close(compiled(x[0], torch.ones(2, device=device)), torch.full_like(x[0], 2))
    with pytest.raises(tiercel.UnsupportedError, match="shares memory"):
        compiled(x[0], x[0].view(-1))


def test_an_overlapping_argument_may_be_passed_on(device):
    x = torch.zeros(3, 2, device=device)
    compiled = torch.compile(lambda a, b: (a.add_(1), b), backend="tiercel")
    assert compiled(x[0], x.t())[1].tolist() == [[1, 0, 0], [1, 0, 0]]


def test_asking_for_gradients_is_a_clear_error(device):
    module, x = network().eval().to(device), torch.randn(2, 3, 4, 4, device=device)
    y = torch.compile(module, backend="tiercel", options={"threads": 1})(x.requires_grad_())
    assert_close(y, module(x))
    with pytest.raises(tiercel.UnsupportedError, match="computes no gradients"):
        y.relu_().sum().backward()


def test_compiling_for_training_is_a_clear_error(device):
    compiled = torch.compile(network().to(device), backend="tiercel")
    with pytest.raises(tiercel.UnsupportedError, match="training mode"):
        compiled(torch.randn(2, 3, 4, 4, device=device))


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_compiled_code_has_its_effects_across_a_break(device, mode):
    def function(counter, x, shift, scale):
        x.add_(shift)
        row, turned, size = x[1], (counter(x) * scale).t(), len(x) * 2
        torch._dynamo.graph_break()
        row.zero_()
        return turned.t().view(-1).bfloat16(), size

    compiled = torch.compile(function, backend="tiercel", dynamic=True)
    counters = Counting().to(device), Counting().to(device)
    with mode():
        for batch, shift, scale in [(3, 7, 0.5), (5, 9, 0.5), (5, 9, 2.0)]:
            x = torch.randint(9, (batch, 4), device=device).float()
            same = copy.deepcopy(x)
            results = compiled(counters[0], x, shift, scale)
            assert_close(results, function(counters[1], same, shift, scale))
            np.testing.assert_array_equal(x.cpu(), same.cpu())
    assert counters[0].calls == 3
