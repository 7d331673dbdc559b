"""The state of an InferenceSession, kept apart from the attributes that its subclasses add."""

from __future__ import annotations

import time
import warnings
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import tiercel
from tiercel import _cuda_driver
from tiercel._model import open_model
from tiercel._session import checked_mapping
from tiercel.onnxruntime import _errors, _metadata
from tiercel.onnxruntime._options import RunOptions, SessionOptions
from tiercel.onnxruntime._profile import Profile
from tiercel.onnxruntime._providers import Provider
from tiercel.onnxruntime._value import OrtValue, unwrapped

_TERMINATED = "Exiting due to terminate flag being set to true."  # Callers look for these words.


class Runner:
    model: tiercel.Model
    provider: Provider

    def __init__(
        self, source: str | bytes, options: SessionOptions, providers: Sequence[Provider]
    ) -> None:
        threads = options.intra_op_num_threads or None

        def load(device: str, precision: str, device_memory_limit: int) -> tiercel.Model:
            return tiercel.load(
                source,
                device=device,
                threads=threads,
                precision=precision or None,
                device_memory_limit=device_memory_limit or None,
            )

        self._use_first(providers, load)
        self.input_names = {value.name for value in self.model.inputs}
        self.output_types = {v.name: _metadata.type_name(v) for v in self.model.outputs}
        self.profile = Profile(options.profile_file_prefix) if options.enable_profiling else None
        self.profile_start_ns = self.profile.start_ns if self.profile else 0

    def set_providers(self, providers: Sequence[Provider]) -> None:
        def reload(**options: Any) -> tiercel.Model:
            origin = self.model._origin.with_options(**options)
            return self.model if origin == self.model._origin else open_model(origin)

        self._use_first(providers, reload)

    def run(
        self,
        inputs: Mapping[str, Any],
        names: Sequence[str] | None,
        options: RunOptions | None,
        out: Mapping[str, Any] | None = None,
        gpu_outputs: Collection[str] = (),
    ) -> dict[str, Any]:
        model, profile = self.model, self.profile

        def work(session: tiercel.Session) -> dict[str, Any]:
            if options is not None and options.terminate:
                raise tiercel.CancelledError
            if profile is not None:
                session.profiling = True
            start = time.time_ns()
            stop = options._stop if options else None
            results = session._run(inputs, names, out, gpu_outputs, stop)
            if profile is not None:
                profile.add_run(start, session.steps)
            return results

        try:
            if OrtValue in map(type, checked_mapping("input_feed", inputs).values()):
                inputs = {name: unwrapped(value) for name, value in inputs.items()}
            if model.device == "cpu" and options is None and profile is None:
                # Asking for all outputs by name would miss the shortest path.
                is_all = names is not None and list(names) == list(self.output_types)
                return model.run(inputs, None if is_all else names, out=out or None)
            if stream := self.provider.stream:
                _cuda_driver.synchronize(model.device, stream)
            return model._with_session(inputs, out, work)
        except tiercel.CancelledError:
            raise _errors.Terminated(_TERMINATED) from None
        except tiercel.Error as error:
            raise _errors.translate(error) from None

    def end_profiling(self) -> str:
        if self.profile is None:
            return ""
        path = self.profile.write()
        self.profile = None
        self.model.release_memory()  # Its sessions would go on timing their steps.
        return path

    def _use_first(self, providers: Sequence[Provider], load: Callable[..., tiercel.Model]) -> None:
        for provider in providers:
            try:
                self.model, self.provider = load(**provider.load_options()), provider
                return
            except tiercel.Error as error:
                if provider is providers[-1] or not isinstance(error, tiercel.DeviceError):
                    raise _errors.translate(error) from None
                warnings.warn(f"{error}; trying the next provider", stacklevel=4)
