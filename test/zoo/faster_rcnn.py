"""Exports torchvision's Faster R-CNN with seeded weights."""

from pathlib import Path
from typing import Any


def export_faster_rcnn(path: Path) -> None:
    import torch
    from torchvision.models import detection

    class Detector(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.network = detection.fasterrcnn_mobilenet_v3_large_320_fpn(
                weights_backbone=None, num_classes=5, box_detections_per_img=10
            )

        def forward(self, picture: torch.Tensor) -> Any:
            return tuple(self.network([picture])[0].values())

    torch.manual_seed(0)
    detector, example = Detector(), torch.rand(3, 200, 260)
    # Without real statistics the features vanish.
    for module in detector.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0
    with torch.no_grad():
        detector.network.backbone.train()(torch.randn(2, 3, 160, 160))
    torch.onnx.export(
        detector.eval().requires_grad_(False),
        (example,),
        path,
        input_names=["picture"],
        output_names=["boxes", "labels", "scores"],
        dynamic_axes={"picture": {1: "height", 2: "width"}},
        dynamo=False,
    )
