import numpy as np
import onnx
import onnx.parser
import onnxruntime
import pytest
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

import tiercel

OTHER_OPSETS = {"com.microsoft": 1, "ai.onnx.ml": 3}


class Models:
    """Makes small models, and compares Tiercel with ONNX Runtime on them."""

    def __init__(self):
        self.random = np.random.default_rng(0)

    def floats(self, *shape):
        return self.random.standard_normal(shape).astype(np.float32)

    def integers(self, dtype, *shape):
        limits = np.iinfo(dtype)
        return self.random.integers(limits.min, limits.max, shape, dtype, endpoint=True)

    @staticmethod
    def parse(text, opset=21):
        header = f'<ir_version: 10, opset_import: ["": {opset}, "local": 1]>'
        return onnx.parser.parse_model(header + text)

    @staticmethod
    def node(op, inputs, *, opset=21, outputs=1, fed=1, **attributes):
        """A model of one node, "subject", and its feeds.

        The first `fed` inputs are fed, with a free first dimension, and the rest are constants.
        None leaves an input out. `outputs` is a count or a list of names.
        """
        domain, _, op_type = op.rpartition(".")
        names = ["" if x is None else f"x{i}" for i, x in enumerate(inputs)]
        arrays = {name: np.asarray(x) for name, x in zip(names, inputs, strict=True) if name}
        feeds = {name: x for name, x in arrays.items() if names.index(name) < fed}
        results = [f"y{i}" for i in range(outputs)] if isinstance(outputs, int) else outputs

        def declare(name, x):
            shape = [f"{name}_rows", *x.shape[1:]] if x.ndim > 1 else x.shape
            return helper.make_tensor_value_info(
                name, helper.np_dtype_to_tensor_dtype(x.dtype), shape
            )

        graph = helper.make_graph(
            [helper.make_node(op_type, names, results, "subject", domain=domain, **attributes)],
            "model",
            [declare(name, x) for name, x in feeds.items()],
            [onnx.ValueInfoProto(name=name) for name in results if name],
            [numpy_helper.from_array(x, name) for name, x in arrays.items() if name not in feeds],
        )
        opsets = [helper.make_opsetid(*pair) for pair in {"": opset, **OTHER_OPSETS}.items()]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10), feeds

    @staticmethod
    def load(model, **options):
        return tiercel.load(model.SerializeToString(), threads=1, **options)

    def run(self, model, feeds):
        return list(self.load(model).run(feeds).values())

    def expect(self, model, feeds, expected, atol=1e-5):
        for optimize in (True, False):
            found = self.load(model, optimize=optimize).run(feeds)
            for (name, y), wanted in zip(found.items(), expected, strict=True):
                note = f"output {name}, {optimize=}"
                assert (y.dtype, y.shape) == (wanted.dtype, wanted.shape), note
                if y.dtype == object:
                    assert y.tolist() == wanted.tolist(), note
                else:
                    np.testing.assert_allclose(y, wanted, rtol=1e-4, atol=atol, err_msg=note)

    def compare(self, model, feeds, atol=1e-5):
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.intra_op_num_threads = 1
        options.log_severity_level = 3
        # Without this, its byte products saturate on processors that lack VNNI.
        options.add_session_config_entry("session.x64quantprecision", "1")
        session = onnxruntime.InferenceSession(model.SerializeToString(), options)
        self.expect(model, feeds, session.run(None, feeds), atol)

    def check(self, op, inputs, atol=1e-5, **arguments):
        """Compares one node."""
        self.compare(*self.node(op, inputs, **arguments), atol)

    def check_by_reference(self, op, inputs, atol=1e-5, opset=29, **arguments):
        """Compares one node with ONNX's reference implementation."""
        model, feeds = self.node(op, inputs, opset=opset, **arguments)
        with np.errstate(all="ignore"):
            expected = ReferenceEvaluator(model).run(None, feeds)
        self.expect(model, feeds, expected, atol)


@pytest.fixture
def models():
    return Models()
