"""What a fixture holds, and how MegEngine fills it.

A fixture is an .npz file: `file/FORM` is the bytes of one dump, and `input/RUN/NAME` and
`output/RUN/NAME` are arrays. Run 0 has the shapes of the dump, and later runs have others.
"""

import io
from collections.abc import Callable
from dataclasses import dataclass

import megengine as mge
import numpy as np
from megengine.utils.comp_graph_tools import GraphInference

# The forms that every case is dumped in. A "raw" dump keeps the operators that were traced.
_RAW = {"optimize_for_inference": False, "no_change_graph": True}
USUAL_FORMS = {
    "v1": {"dump_format": "FBS"},
    "v2": {},
    "v1_raw": {"dump_format": "FBS", **_RAW},
    "v2_raw": _RAW,
}
FLOAT_FORMS = USUAL_FORMS | {
    "fused": {"enable_fuse_conv_bias_nonlinearity": True},
    "io16xc32": {"enable_io16xc32": True},
    "ioc16": {"enable_ioc16": True, "dump_format": "FBS"},
    "nchw44": {"enable_nchw44": True, "dump_format": "FBS"},
    "nchw88": {"enable_nchw88": True},
}


@dataclass
class Case:
    function: Callable  # From tensors to a dict of tensors.
    runs: list[dict[str, np.ndarray]]
    forms: dict[str, dict] | None = None


def normal(*shape):
    return np.random.standard_normal(shape).astype(np.float32)


def uniform(low, high, *shape):
    return np.random.uniform(low, high, shape).astype(np.float32)


def integers(low, high, *shape, dtype=np.int32):
    return np.random.randint(low, high, shape).astype(dtype)


def _plain(array):
    """Drops the scale that a quantized array carries. A scalar has shape (1,) in a dump."""
    return np.atleast_1d(array).view(array.dtype.str)


def fixture(files, runs):
    """`runs` holds pairs of inputs and outputs."""
    arrays = {f"file/{form}": np.frombuffer(file, np.uint8) for form, file in files.items()}
    for run, pair in enumerate(runs):
        for kind, values in zip(("input", "output"), pair, strict=True):
            arrays |= {f"{kind}/{run}/{name}": _plain(value) for name, value in values.items()}
    return arrays


def dump(function, inputs, **options):
    names = []

    @mge.jit.trace(symbolic=True, capture_as_const=True)
    def traced(*tensors):
        outputs = function(*tensors)
        names.extend(outputs)
        return list(outputs.values())

    traced(*map(mge.Tensor, inputs.values()))
    file = io.BytesIO()
    traced.dump(file, arg_names=list(inputs), output_names=names, **options)
    return file.getvalue()


def run_file(file, inputs):
    return dict(GraphInference(io.BytesIO(file)).run(inp_dict=inputs))


def record(case):
    runs = []
    for inputs in case.runs:
        outputs = case.function(*map(mge.Tensor, inputs.values()))
        runs.append((inputs, {name: value.numpy() for name, value in outputs.items()}))
    forms = case.forms or USUAL_FORMS
    return fixture({form: dump(case.function, case.runs[0], **forms[form]) for form in forms}, runs)
