"""InferenceSession."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from tiercel.onnxruntime import _errors, _metadata, _providers
from tiercel.onnxruntime._binding import IOBinding
from tiercel.onnxruntime._metadata import ModelMetadata, NodeArg
from tiercel.onnxruntime._options import RunOptions, SessionOptions
from tiercel.onnxruntime._providers import CPU, ProviderOptions, Providers
from tiercel.onnxruntime._runner import Runner
from tiercel.onnxruntime._saving import save_equivalent
from tiercel.onnxruntime._value import OrtValue


@functools.cache
def _background(process: int) -> ThreadPoolExecutor:
    """A forked child needs threads of its own."""
    return ThreadPoolExecutor(thread_name_prefix="tiercel")


class InferenceSession:
    """A model behind ONNX Runtime's interface. `model` is the `tiercel.Model`.

    Libraries read some of ONNX Runtime's private attributes, so those have the same names here.
    """

    def __init__(
        self,
        path_or_bytes: str | os.PathLike[str] | bytes,
        sess_options: SessionOptions | None = None,
        providers: Providers | None = None,
        provider_options: ProviderOptions | None = None,
        **_ignored: object,
    ) -> None:
        if isinstance(path_or_bytes, bytearray | memoryview):
            path_or_bytes = bytes(path_or_bytes)
        if not isinstance(path_or_bytes, str | os.PathLike | bytes):
            raise TypeError(f"expected a path or bytes, found {type(path_or_bytes).__name__}")
        source = path_or_bytes if isinstance(path_or_bytes, bytes) else os.fsdecode(path_or_bytes)
        self._model_path = source if isinstance(source, str) else None
        self._model_bytes = None
        self._sess_options = options = sess_options or SessionOptions()
        self._sess = Runner(source, options, _providers.choose(providers, provider_options))
        self.model = model = self._sess.model

        describe = functools.partial(_metadata.node_arg, sizes=options._dimensions)
        self._inputs_meta = [describe(v) for v in model.inputs if not _metadata.has_default(v)]
        self._overridable_initializers = [
            describe(v) for v in model.inputs if _metadata.has_default(v)
        ]
        self._outputs_meta = [describe(v) for v in model.outputs]
        self._model_meta = ModelMetadata(dict(model.metadata), **_metadata.read_header(source))
        self._describe_providers()
        if options.optimized_model_filepath:
            save_equivalent(source, options.optimized_model_filepath)

    def set_providers(
        self, providers: Providers | None = None, provider_options: ProviderOptions | None = None
    ) -> None:
        """Moves the model to the first of the providers that this machine has."""
        is_ours = getattr(self, "model", None) is self._sess.model  # A subclass may use the name.
        self._sess.set_providers(_providers.choose(providers, provider_options))
        self._describe_providers()
        if is_ours:
            self.model = self._sess.model

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: RunOptions | None = None,
    ) -> list[Any]:
        results = self._sess.run(input_feed, output_names or None, run_options)
        return [results[name] for name in output_names or results]

    def run_with_ort_values(
        self,
        output_names: Sequence[str] | None,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        results = self._sess.run(input_dict_ort_values, output_names or None, run_options)
        return [OrtValue(results[n], self._sess.output_types[n]) for n in output_names or results]

    def run_async(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        callback: Callable[[list[Any], Any, str], object],
        user_data: Any,
        run_options: RunOptions | None = None,
    ) -> None:
        """Calls `callback(outputs, user_data, error)` on another thread. `error` may be ""."""
        names, feed = list(output_names or ()), dict(input_feed)
        for value in self._inputs_meta:
            if value.name not in feed and not value.type.startswith("optional"):
                raise _errors.InvalidArgument(f"input '{value.name}' is missing")

        def work() -> None:
            try:
                outputs, message = InferenceSession.run(self, names, feed, run_options), ""
            except Exception as error:
                outputs, message = [], str(error) or type(error).__name__
            callback(outputs, user_data, message)

        # Asking for the result has Python log what the callback raises.
        _background(os.getpid()).submit(work).add_done_callback(Future.result)

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(
        self, iobinding: IOBinding, run_options: RunOptions | None = None
    ) -> None:
        if iobinding._session._sess is not self._sess:
            raise _errors.InvalidArgument("the IOBinding belongs to another session")
        iobinding._run(run_options)

    create_ortvalue_from_shape_and_type = staticmethod(OrtValue.ortvalue_from_shape_and_type)

    def get_inputs(self) -> list[NodeArg]:
        return self._inputs_meta

    def get_overridable_initializers(self) -> list[NodeArg]:
        return self._overridable_initializers

    def get_outputs(self) -> list[NodeArg]:
        return self._outputs_meta

    def get_modelmeta(self) -> ModelMetadata:
        return self._model_meta

    def get_providers(self) -> list[str]:
        return self._providers

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return self._provider_options

    def get_session_options(self) -> SessionOptions:
        return self._sess_options

    def end_profiling(self) -> str:
        """Writes the profile and returns its path, or "" if there is none."""
        return self._sess.end_profiling()

    def get_profiling_start_time_ns(self) -> int:
        return self._sess.profile_start_ns

    def disable_fallback(self) -> None:
        """A failed run is never repeated on another device."""

    enable_fallback = disable_fallback

    def _describe_providers(self) -> None:
        provider = self._sess.provider
        self._provider_options = {provider.name: dict(provider.options), CPU: {}}
        self._providers = list(self._provider_options)
