"""Folders with real exports of decoders get a paged cache."""

import json

import onnx
import pytest
import torch
import transformers

import tiercel
from test.zoo.exporters import ask_for_exact_products, exports_of
from test.zoo.hub_exports import optimum_export
from test.zoo.packed import expect_logits_of_export

pytestmark = pytest.mark.usefixtures("hub")

# These have other state than keys and values, sinks, or rotations that change with the length.
UNPAGED = ("GptOss", "Lfm2", "Phi3", "Qwen3_5")


def test_onnxruntime_genai(pytestconfig, tmp_path):
    (tmp_path / "genai_config.json").write_text(json.dumps({"model": {"context_length": 64}}))
    folder = pytestconfig.getoption("folder")
    for path in exports_of("genai", folder) + exports_of("genai_gemma3", folder):
        model = onnx.load(path)
        ask_for_exact_products(model)
        onnx.save(model, tmp_path / "model.onnx")
        if path.name.startswith(UNPAGED):
            assert tiercel.load(tmp_path).metadata["why_not_paged"], path.name
        else:
            expect_logits_of_export(tmp_path)


@pytest.mark.parametrize("name", ["HuggingFaceTB/SmolLM2-135M-Instruct", "distilbert/distilgpt2"])
def test_optimum_generates_as_transformers_does(pytestconfig, name):
    folder = optimum_export(name, "text-generation-with-past", pytestconfig.getoption("folder"))
    prompts = ["The peregrine falcon is", "Once upon a time, in a small village by the sea,"]
    generator = tiercel.Generator(tiercel.load(folder, precision="fp32"))
    streams = [generator.stream(text, max_tokens=16, temperature=0) for text in prompts]
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    stock = transformers.AutoModelForCausalLM.from_pretrained(name, dtype="float32")
    for text, stream in zip(prompts, streams, strict=True):
        inputs = tokenizer(text, return_tensors="pt")
        output = stock.generate(**inputs, max_new_tokens=16, do_sample=False)
        assert "".join(stream) == tokenizer.decode(output[0, inputs["input_ids"].shape[1] :])


@pytest.mark.parametrize("opset", [18, 23])
def test_pytorchs_newer_exporter(tmp_path, opset):
    sizes = {"vocab_size": 50, "hidden_size": 64, "intermediate_size": 64, "num_hidden_layers": 1}
    heads = {"num_attention_heads": 4, "num_key_value_heads": 2, "sliding_window": 4}
    config = transformers.MistralConfig(**sizes, **heads, initializer_range=0.1)

    class Step(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.network = transformers.MistralForCausalLM(config)

        def forward(self, input_ids, attention_mask, position_ids, keys, values):
            cache = transformers.DynamicCache()
            cache.update(keys, values, 0)
            logits = self.network(input_ids, attention_mask, position_ids, cache).logits
            return logits, cache.layers[0].keys, cache.layers[0].values

    torch.manual_seed(0)
    rows = [torch.ones(2, length, dtype=torch.int64) for length in (3, 8, 3)]
    examples = (*rows, torch.randn(2, 2, 5, 16), torch.randn(2, 2, 5, 16))
    axes = [{0: "batch", 1: name} for name in ("new", "all", "new")] + [{0: "batch", 2: "past"}] * 2
    options = {"dynamic_shapes": axes, "output_names": ["logits", "new_keys", "new_values"]}
    torch.onnx.export(
        Step().eval(), examples, tmp_path / "model.onnx", opset_version=opset, **options
    )
    config.architectures = ["MistralForCausalLM"]
    config.save_pretrained(tmp_path)
    expect_logits_of_export(tmp_path)
