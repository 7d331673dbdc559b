"""How long one huge step takes to end after a cancel, a timeout or Ctrl-C.

./dev python -m benchmarks.interrupts
"""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
import onnx.numpy_helper
import onnx.parser

import tiercel

_Shape = tuple[int, ...]
# A node, its type, and the shapes of `a` and `b`. Where the name says so, `b` is constant.
_STEPS: dict[str, tuple[str, str, _Shape, _Shape]] = {
    "MatMul, square": ("MatMul(a, b)", "float", (10_000, 10_000), (10_000, 10_000)),
    "MatMul, deep": ("MatMul(a, b)", "float", (256, 1_000_000), (1_000_000, 256)),
    "MatMul, constant": ("MatMul(a, b)", "float", (20_000, 6000), (6000, 6000)),
    "MatMul, int8": ("MatMulInteger(a, b)", "int8", (16_000, 16_000), (16_000, 16_000)),
    "MatMul, float64": ("MatMul(a, b)", "double", (3000, 3000), (3000, 3000)),
    "MatMul, deep float64": ("MatMul(a, b)", "double", (128, 1_000_000), (1_000_000, 256)),
    "Conv, 3 by 3": ("Conv(a, b)", "float", (1, 1024, 400, 400), (2048, 1024, 3, 3)),
    "Conv, 31 by 31": ("Conv(a, b)", "float", (1, 64, 600, 600), (64, 64, 31, 31)),
    "Conv, 3-D": ("Conv(a, b)", "float", (1, 64, 96, 96, 96), (64, 64, 5, 5, 5)),
    "Conv, 3 by 3 by 3": ("Conv(a, b)", "float", (1, 256, 96, 96, 96), (512, 256, 3, 3, 3)),
    "Conv, depthwise": ("Conv<group=64>(a, b)", "float", (1, 64, 900, 900), (64, 1, 51, 51)),
    "Conv, 1-D depthwise": ("Conv<group=64>(a, b)", "float", (1, 64, 10**6), (64, 1, 2001)),
    "DFT, prime length": ("DFT(a)", "float", (1, 10_000_019, 2), (1,)),
    "Softmax, one row": ("Softmax(a)", "float", (500_000_000,), (1,)),
    "Softmax, float64": ("Softmax(a)", "double", (100_000_000,), (1,)),
    "LayerNorm, one row": ("LayerNormalization(a, a)", "float", (500_000_000,), (1,)),
}
_DELAYS = (0.02, 0.1, 0.3)


def _press_ctrl_c() -> None:
    os.kill(os.getpid(), signal.SIGINT)


@contextmanager
def _busy_thread() -> Iterator[None]:
    done = threading.Event()

    def compute() -> None:
        while not done.is_set():
            pass

    threading.Thread(target=compute).start()
    try:
        yield
    finally:
        done.set()


def _overruns(session: tiercel.Session, inputs: dict[str, np.ndarray], delay: float) -> list[float]:
    """The milliseconds that a run goes on after a cancel, a timeout and Ctrl-C, each at `delay`.

    The last is Ctrl-C again, while another thread computes in Python.
    """

    def overrun(expected: type[BaseException], act: Callable[[], None] | None = None) -> float:
        moment = time.perf_counter() + delay

        # The timer is late by its own wait for the GIL.
        def note_and_act(act: Callable[[], None]) -> None:
            nonlocal moment
            moment = time.perf_counter()
            act()

        if act:
            threading.Timer(delay, note_and_act, [act]).start()
        try:
            session.run(inputs)
        except expected:
            return 1000 * (time.perf_counter() - moment)
        raise RuntimeError("the step ended before it was interrupted")

    cancel = overrun(tiercel.CancelledError, session.cancel)
    session.timeout = delay
    timeout = overrun(tiercel.TimedOutError)
    session.timeout = None
    ctrl_c = overrun(KeyboardInterrupt, _press_ctrl_c)
    # Starting the timer then takes several turns at the GIL.
    delay = max(delay, 0.1)
    with _busy_thread():
        return [cancel, timeout, ctrl_c, overrun(KeyboardInterrupt, _press_ctrl_c)]


def main() -> None:
    signal.signal(signal.SIGINT, signal.default_int_handler)
    print(f"{'The worst of six runs, ms':24}{'Cancel':>9}{'Timeout':>9}{'Ctrl-C':>9}{'if busy':>9}")
    for name, (node, kind, *shapes) in _STEPS.items():
        a, b = (f"{kind}{list(shape)}" for shape in shapes)
        y = f"{'int32' if kind == 'int8' else kind}[]"
        text = f'<ir_version: 10, opset_import: ["": 21]> g ({a} a, {b} b) => ({y} y) {{y={node}}}'
        model = onnx.parser.parse_model(text)
        dtype = np.dtype("float32" if kind == "float" else kind)
        inputs = {"a": np.ones(shapes[0], dtype), "b": np.ones(shapes[1], dtype)}
        if name.endswith("constant"):
            model.graph.initializer.append(onnx.numpy_helper.from_array(inputs.pop("b"), "b"))
            model.graph.input.pop()
        source = model.SerializeToString()
        sessions = (tiercel.load(source, threads=threads).session() for threads in (1, 2))
        times = [_overruns(session, inputs, delay) for session in sessions for delay in _DELAYS]
        print(f"{name:24}" + "".join(f"{worst:9.1f}" for worst in np.max(times, axis=0)))


if __name__ == "__main__":
    main()
