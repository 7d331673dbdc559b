"""IOBinding: the inputs of a run, and where its outputs go."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from tiercel import _cuda_driver
from tiercel.onnxruntime import _errors, _value
from tiercel.onnxruntime._options import RunOptions
from tiercel.onnxruntime._value import OrtValue, Tensor

if TYPE_CHECKING:
    from tiercel.onnxruntime._session import InferenceSession


def _overlap(a: Tensor, b: Any) -> bool:
    if not isinstance(b, Tensor) or a.device != b.device:
        return False
    if isinstance(a, np.ndarray):
        return np.may_share_memory(a, b)
    first, second = _value.extent(a), _value.extent(b)
    return first.start < second.stop and second.start < first.stop


class IOBinding:
    """Made by `InferenceSession.io_binding`. Memory that is bound by address is the caller's."""

    def __init__(self, session: InferenceSession) -> None:
        self._session = session
        self._inputs: dict[str, Any] = {}
        self._targets: dict[str, OrtValue | str] = {}  # A buffer, or the device for a new one.
        self._results: dict[str, OrtValue] = {}

    def bind_cpu_input(self, name: str, arr_on_cpu: np.ndarray) -> None:
        self._bind_input(name, arr_on_cpu)

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        self._bind_input(name, _value.unwrapped(ortvalue))

    def bind_input(
        self,
        name: str,
        device_type: str,
        device_id: int,
        element_type: Any,
        shape: Sequence[int],
        buffer_ptr: int,
    ) -> None:
        device = _value.device_name(device_type, device_id)
        self._bind_input(name, _value.tensor_at(buffer_ptr, shape, element_type, device, None))

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: Any = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        device = _value.device_name(device_type, device_id)
        if buffer_ptr is None:
            self._bind_output(name, device)
        elif element_type is None or shape is None:
            raise _errors.InvalidArgument(f"output '{name}': expected the buffer's type and shape")
        else:
            buffer = _value.tensor_at(buffer_ptr, shape, element_type, device, None)
            self._bind_output(name, OrtValue(buffer))

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        self._bind_output(name, ortvalue)

    def synchronize_inputs(self) -> None:
        """Waits for all the work on the session's GPU, on any stream."""
        if (device := self._session._sess.model.device) != "cpu":
            with _errors.translated():
                _cuda_driver.synchronize(device)

    def synchronize_outputs(self) -> None:
        """A run returns only when its outputs are complete."""

    def get_outputs(self) -> list[OrtValue]:
        """Returns them in the order in which they were bound."""
        return [self._results.get(name) or OrtValue(None) for name in self._targets]

    get_outputs_as_ortvaluevector = get_outputs

    def copy_outputs_to_cpu(self) -> list[Any]:
        return [
            np.array(value.numpy()) if value.is_tensor() else _value.unwrapped(value)
            for value in self.get_outputs()
        ]

    def clear_binding_inputs(self) -> None:
        self._inputs.clear()

    def clear_binding_outputs(self) -> None:
        self._targets.clear()
        self._results.clear()

    def _bind_input(self, name: str, value: Any) -> None:
        if name not in self._session._sess.input_names:
            raise _errors.InvalidArgument(f"the model has no input '{name}'")
        self._inputs[name] = value

    def _bind_output(self, name: str, target: OrtValue | str) -> None:
        if name not in self._session._sess.output_types:
            raise _errors.InvalidArgument(f"the model has no output '{name}'")
        self._targets[name] = target
        self._results[name] = target if isinstance(target, OrtValue) else OrtValue(None)

    def _run(self, options: RunOptions | None) -> None:
        if not self._targets:
            raise _errors.InvalidArgument("expected at least one bound output, found none")
        runner = self._session._sess
        buffers = {n: t._tensor for n, t in self._targets.items() if isinstance(t, OrtValue)}
        devices = {
            n: t if isinstance(t, str) else buffers[n].device for n, t in self._targets.items()
        }
        # The others, such as a state that is bound on both sides, are filled after the run.
        direct = {
            name: buffer
            for name, buffer in buffers.items()
            if buffer.device in ("cpu", runner.model.device)
            and not any(_overlap(buffer, value) for value in self._inputs.values())
        }
        on_gpu = [name for name, device in devices.items() if device != "cpu"]
        results = runner.run(self._inputs, list(self._targets), options, direct, on_gpu)
        for name, result in results.items():
            if name not in buffers:
                if isinstance(result, Tensor) and result.dtype != object:
                    result = _value.moved(result, devices[name])
                self._results[name] = OrtValue(result, runner.output_types[name])
            elif name not in direct:
                if result.shape != buffers[name].shape:
                    raise _errors.InvalidArgument(
                        f"output '{name}': expected a buffer of shape {result.shape}, "
                        f"found {buffers[name].shape}"
                    )
                _value.copy_into(buffers[name], result)
