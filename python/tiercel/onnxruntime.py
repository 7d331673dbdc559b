"""Stands in for the `onnxruntime` package in ordinary scripts.

    import tiercel.onnxruntime as ort

For a library that imports `onnxruntime` itself, first call `tiercel.onnxruntime.install()`.
"""

import enum
import os
import sys
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import tiercel

# Libraries compare this with the ONNX Runtime releases that they need.
__version__ = f"1.26.0+tiercel.{tiercel.__version__}"

_CPU = "CPUExecutionProvider"
_CUDA = "CUDAExecutionProvider"
_Provider = str | tuple[str, Mapping[str, Any]]

_ELEMENT_NAMES = {"float32": "float", "float64": "double", "object": "string"}


class GraphOptimizationLevel(enum.IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(enum.IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


@dataclass
class SessionOptions:
    """Only `intra_op_num_threads` has an effect. Any other attribute may be set."""

    intra_op_num_threads: int = 0
    inter_op_num_threads: int = 0
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    _entries: dict[str, str] = field(default_factory=dict)

    def add_session_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def get_session_config_entry(self, key: str) -> str:
        return self._entries[key]


@dataclass(slots=True)
class RunOptions:
    """These concern ONNX Runtime's log, so they have no effect."""

    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""


@dataclass(frozen=True)
class NodeArg:
    name: str
    type: str
    shape: list[int | str | None]


@dataclass(frozen=True)
class ModelMetadata:
    custom_metadata_map: dict[str, str]


def _element_name(dtype: object) -> str:
    return _ELEMENT_NAMES.get(str(dtype), str(dtype).replace("_", ""))


def _node_arg(value: tiercel.ValueInfo) -> NodeArg:
    text = f"tensor({_element_name(value.dtype)})"
    for container in reversed(value.containers):
        if container == "map":
            text = f"map({_element_name(value.key_dtype)},{text})"
        else:
            text = f"seq({text})" if container == "sequence" else f"optional({text})"
    return NodeArg(value.name, text, list(value.shape or ()))


def _has_default(value: tiercel.ValueInfo) -> bool:
    return value.may_be_left_out and value.containers[:1] != ("optional",)


def _devices(
    providers: Sequence[_Provider], provider_options: Sequence[Mapping[str, Any]] | None
) -> list[str]:
    devices = []
    for provider, shared in zip(providers, provider_options or [{}] * len(providers), strict=True):
        name, options = (provider, shared) if isinstance(provider, str) else provider
        if name in (_CPU, _CUDA):
            devices.append("cpu" if name == _CPU else f"cuda:{options.get('device_id', 0)}")
        else:
            warnings.warn(f"Tiercel has no {name}, and skips it", stacklevel=4)
    if not devices:
        raise tiercel.UnsupportedError(f"providers: expected {_CPU} or {_CUDA}, found {providers}")
    return devices


class InferenceSession:
    """A model behind ONNX Runtime's interface. `model` is the `tiercel.Model`."""

    def __init__(
        self,
        path_or_bytes: str | os.PathLike[str] | bytes,
        sess_options: SessionOptions | None = None,
        providers: Sequence[_Provider] | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
        **_ignored: object,
    ) -> None:
        self._source = path_or_bytes
        self._options = sess_options or SessionOptions()
        self.set_providers(providers, provider_options)

    def set_providers(
        self,
        providers: Sequence[_Provider] | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
    ) -> None:
        """Loads the model on the first of the providers that this machine has."""
        *preferred, last = _devices(providers or [_CPU], provider_options)
        threads = self._options.intra_op_num_threads or None
        for device in preferred:
            try:
                self.model = tiercel.load(self._source, device=device, threads=threads)
                return
            except tiercel.DeviceError as error:
                warnings.warn(f"{error}; trying the next provider", stacklevel=3)
        self.model = tiercel.load(self._source, device=last, threads=threads)

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: RunOptions | None = None,
    ) -> list[Any]:
        results = self.model.run(input_feed, output_names or None)
        return [results[name] for name in output_names or [v.name for v in self.model.outputs]]

    def get_inputs(self) -> list[NodeArg]:
        return [_node_arg(value) for value in self.model.inputs if not _has_default(value)]

    def get_overridable_initializers(self) -> list[NodeArg]:
        return [_node_arg(value) for value in self.model.inputs if _has_default(value)]

    def get_outputs(self) -> list[NodeArg]:
        return [_node_arg(value) for value in self.model.outputs]

    def get_modelmeta(self) -> ModelMetadata:
        return ModelMetadata(dict(self.model.metadata))

    def get_providers(self) -> list[str]:
        return [_CPU] if self.model.device == "cpu" else [_CUDA, _CPU]

    def get_session_options(self) -> SessionOptions:
        return self._options

    def disable_fallback(self) -> None:
        """A failed run is never repeated on another device."""


def get_available_providers() -> list[str]:
    """Names CUDA if this package has the backend and the machine has NVIDIA's driver."""
    backend = os.path.join(os.path.dirname(__file__), "lib/libtiercel_cuda.so")
    has_driver = any(map(os.path.exists, ("/dev/nvidiactl", "/dev/dxg")))
    return [_CUDA, _CPU] if has_driver and os.path.exists(backend) else [_CPU]


def get_device() -> str:
    return "GPU" if _CUDA in get_available_providers() else "CPU"


def set_default_logger_severity(severity: int) -> None:
    """There is no log to silence."""


def install() -> None:
    """Makes each later `import onnxruntime` in this process give this module."""
    sys.modules["onnxruntime"] = sys.modules[__name__]
