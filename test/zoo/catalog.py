"""Names and sizes of the models. Imports nothing heavy."""

from dataclasses import dataclass
from typing import Literal

Exporter = Literal["torchscript", "dynamo"]
EXPORTERS: tuple[Exporter, ...] = ("torchscript", "dynamo")

# "real" downloads the published weights, "seeded" draws them from a fixed seed and needs no
# network, and "tiny" is a seeded, narrow and shallow model of the same architecture.
Weights = Literal["real", "seeded", "tiny"]
WEIGHTS: tuple[Weights, ...] = ("real", "seeded", "tiny")

IMAGE_MODELS = ("resnet50", "mobilenetv2", "vit")
TEXT_MODELS = ("bert", "minilm")
MODELS = IMAGE_MODELS + TEXT_MODELS

# One small member of each of twenty-one families of timm, always seeded.
ARCHITECTURES = (
    "convnextv2_atto",
    "deit_tiny_distilled_patch16_224",
    "densenet121",
    "dla34",
    "eva02_tiny_patch14_224",
    "ghostnet_050",
    "gmlp_ti16_224",
    "hrnet_w18_small",
    "inception_v3",
    "levit_128s",
    "mobilenetv3_small_100",
    "mobilevit_xxs",
    "nf_regnet_b0",
    "poolformer_s12",
    "pvt_v2_b0",
    "regnety_002",
    "repvgg_a0",
    "resnest14d",
    "swin_tiny_patch4_window7_224",
    "tf_efficientnet_b0",
    "xcit_nano_12_p16_224",
)

# MobileNetV2 is absent: its weights are always seeded.
HUB_NAMES = {
    "resnet50": "timm/resnet50.a1_in1k",
    "vit": "google/vit-base-patch16-224",
    "bert": "google-bert/bert-base-uncased",
    "minilm": "sentence-transformers/all-MiniLM-L6-v2",
}
PUBLISHED_MINILM = ("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")


@dataclass(frozen=True)
class Variant:
    """One ONNX file: a model, its weights and the PyTorch exporter that writes it."""

    model: str
    weights: Weights = "real"
    exporter: Exporter = "torchscript"

    @property
    def name(self) -> str:
        """The file's stem: "bert", "bert_dynamo", "bert_seeded", "bert_tiny_dynamo"."""
        weights = "" if self.weights == "real" else f"_{self.weights}"
        return self.model + weights + ("_dynamo" if self.exporter == "dynamo" else "")

    @property
    def file_name(self) -> str:
        return f"{self.name}.onnx"

    @property
    def is_text(self) -> bool:
        return self.model in TEXT_MODELS

    @property
    def is_published(self) -> bool:
        """Whether the file is downloaded as it is, not exported."""
        return self == Variant("minilm", "real", "torchscript")

    @property
    def image_size(self) -> int:
        if self.model in ARCHITECTURES:
            return 96
        return 64 if self.weights == "tiny" else 224

    @property
    def vocabulary_size(self) -> int:
        return 256 if self.weights == "tiny" else 30522

    @property
    def output_names(self) -> tuple[str, ...]:
        if self.model == "bert":
            return ("last_hidden_state", "pooler_output")
        return ("last_hidden_state",) if self.is_text else ("logits",)
