"""What the GPU benchmark runs."""

from dataclasses import dataclass

from test.zoo.broad import KINDS, Broad
from test.zoo.catalog import MODELS, TEXT_MODELS, Variant
from test.zoo.inputs import Arrays, make_inputs

USUAL_LENGTH = 128
OTHER_ARCHITECTURES = ("tf_efficientnet_b0", "convnextv2_atto", "swin_tiny_patch4_window7_224")


class FullSize(Variant):
    """One of the catalog's architectures, on the images that it was designed for."""

    @property
    def name(self) -> str:
        return f"{super().name}_full_size"

    @property
    def image_size(self) -> int:
        return 224


@dataclass(frozen=True)
class Workload:
    variant: Variant
    batch: int
    length: int = USUAL_LENGTH

    @property
    def label(self) -> str:
        tokens = "" if self.length == USUAL_LENGTH else f", {self.length} tokens"
        return self.variant.model + tokens

    def inputs(self) -> Arrays:
        return make_inputs(self.variant, self.batch, self.length)


def general_workloads() -> list[Workload]:
    """Sizes and models that show whether the speed of the usual ones carries over."""
    return [
        *(Workload(Variant(name, "seeded"), 8) for name in MODELS),
        *(Workload(Variant(name, "seeded"), n, 384) for name in TEXT_MODELS for n in (1, 8)),
        *(Workload(FullSize(name, "seeded"), n) for name in OTHER_ARCHITECTURES for n in (1, 32)),
    ]


def broad_workloads(names: list[str]) -> list[Workload]:
    """Those kinds of network, or all of them, at their deployed sizes."""
    return [Workload(Broad(name, "seeded"), KINDS[name].batch) for name in names or KINDS]
