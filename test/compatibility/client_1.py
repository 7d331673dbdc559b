"""What the first release's docs/python.md and docs/quantization.md show.

Arguments: affine_1.tier, and the digit classifier's folder.
"""

import sys
from pathlib import Path

import numpy as np

import tiercel
import tiercel.onnxruntime as ort

affine, digits = Path(sys.argv[1]), Path(sys.argv[2])
x = np.float32([[1, 2, 3]])

model = tiercel.load(affine, device="cpu", threads=2, verify_weights=True, copy_file=True)
print([(value.name, str(value.dtype), value.shape) for value in model.inputs])
print(model.run({"x": x})["y"], tiercel.load(affine.read_bytes()).run({"x": [[1, 2, 3]]})["y"])

session = model.session()
session.timeout = 60
session.prepare({"x": (1, 3)})
y = np.empty((1, 2), np.float32)
session.run({"x": x}, outputs=["y"], out={"y": y})
session.release_memory()
print(y, {step.device for step in model.profile({"x": x})})

try:
    model.run({"x": x.T})
except tiercel.InvalidArgumentError as error:
    print(isinstance(error, ValueError), isinstance(error, tiercel.Error))

stand_in = ort.InferenceSession(str(affine), providers=["CPUExecutionProvider"])
print(*stand_in.run(None, {stand_in.get_inputs()[0].name: x}))

source = digits / "digits.onnx"
tiercel.convert(source, "m.tier")
tiercel.convert(source, "m.tier", precision=None, optimize=False)
pictures = np.random.default_rng(0).random((20, 1, 1, 8, 8), np.float32)
report = tiercel.quantize(source, "m.tier", samples=({"input": picture} for picture in pictures))
print(report.outputs[0].error < 0.1, len([step.name for step in report.steps if step.reason]))
print(tiercel.load("m.tier").run({"input": pictures[0]})["logits"].shape)
