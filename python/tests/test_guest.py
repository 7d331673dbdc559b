"""Tiercel in its host's process: signals, forks, exits and bursts of threads."""

import signal
import subprocess
import sys
import textwrap
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx.parser
import pytest

import tiercel

PRELUDE = """
import os, signal, threading, time
import numpy as np, onnx.parser, tiercel

def load(graph, **options):
    header = '<ir_version: 10, opset_import: ["": 21, "my": 1]>'
    return tiercel.load(onnx.parser.parse_model(header + graph).SerializeToString(), **options)

conv = load("g (float[1, 4, h, w] x, float[1, 4, a, b] k) => (float[1, 1, c, d] y)"
            "{ y = Conv(x, k) }")
ones = lambda side: np.ones((1, 4, side, side), np.float32)
SMALL = {"x": ones(9), "k": ones(9)}
FOR_MINUTES = {"x": ones(2000), "k": ones(1000)}
"""


def run_script(script):
    command = [sys.executable, "-c", PRELUDE + textwrap.dedent(script)]
    return subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)


def test_ctrl_c_ends_a_long_step_and_the_model_goes_on():
    done = run_script("""
        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
        try:
            conv.run(FOR_MINUTES)
        except KeyboardInterrupt:
            print(conv.run(SMALL)["y"].item())
    """)
    assert (done.returncode, done.stdout) == (0, "324.0\n"), done.stderr


def test_a_handler_that_raises_nothing_lets_the_run_finish():
    done = run_script("""
        ticks = []
        signal.signal(signal.SIGALRM, lambda *_: ticks.append(1))
        signal.setitimer(signal.ITIMER_REAL, 0.005, 0.005)
        y = conv.run({"x": ones(400), "k": ones(60)})["y"]
        signal.setitimer(signal.ITIMER_REAL, 0)
        print(np.unique(y), len(ticks) > 0)
    """)
    assert (done.returncode, done.stdout) == (0, "[14400.] True\n"), done.stderr


# Waiting half a second for each signal, as a poll that backs off does, would outlast the script.
@pytest.mark.parametrize("short_runs", [0, 500])
def test_a_busy_thread_does_not_hold_back_ctrl_c(short_runs):
    done = run_script(f"""
        for _ in range({short_runs}):
            conv.run(SMALL)
        heard, count = threading.Semaphore(0), 0
        def handle(*_):
            global count
            count += 1
            signal.signal(signal.SIGINT, handle if count < 150 else signal.default_int_handler)
            heard.release()
        def press():
            time.sleep(0.1)
            while True:
                os.kill(os.getpid(), signal.SIGINT)
                heard.acquire()
        def compute():
            while True:
                pass
        signal.signal(signal.SIGINT, handle)
        for work in (press, compute):
            threading.Thread(target=work, daemon=True).start()
        try:
            conv.run(FOR_MINUTES)
        except KeyboardInterrupt:
            print(count)
    """)
    assert (done.returncode, done.stdout) == (0, "150\n"), done.stderr


def test_ctrl_c_during_a_run_reaches_asyncio():
    done = run_script("""
        import asyncio
        async def main():
            heard = asyncio.Event()
            asyncio.get_running_loop().add_signal_handler(signal.SIGINT, heard.set)
            session = conv.session()
            def press():
                os.kill(os.getpid(), signal.SIGINT)
                time.sleep(0.1)
                session.cancel()
            threading.Timer(0.2, press).start()
            try:
                session.run(FOR_MINUTES)
            except tiercel.CancelledError:
                print(await heard.wait())
        asyncio.run(main())
    """)
    assert (done.returncode, done.stdout) == (0, "True\n"), done.stderr


@pytest.mark.parametrize("handler", ["default_int_handler", "SIG_IGN", "SIG_DFL"])
def test_a_run_leaves_the_handler_of_ctrl_c_as_it_was(handler):
    done = run_script(f"""
        import ctypes
        current = ctypes.pythonapi.PyOS_getsig
        current.restype = ctypes.c_void_p
        signal.signal(signal.SIGINT, signal.{handler})
        before = current(signal.SIGINT)
        conv.run({{"x": ones(400), "k": ones(60)}})
        print(current(signal.SIGINT) == before)
    """)
    assert (done.returncode, done.stdout) == (0, "True\n"), done.stderr


def test_a_handler_that_a_library_chains_during_a_run_is_called_once():
    done = run_script(f"""
        import faulthandler
        heard = []
        signal.signal(signal.SIGINT, lambda *_: heard.append(1))
        def step(x):
            if x[0] == 0:
                faulthandler.register(signal.SIGINT, chain=True)
            else:
                signal.raise_signal(signal.SIGINT)
            return x
        custom = load({CUSTOM}, operators={{"my.Op": step}})
        for x in range(3):
            custom.run({{"x": [x]}})
        print(len(heard))
    """)
    assert (done.returncode, done.stdout) == (0, "2\n"), done.stderr
    assert done.stderr.count("Current thread") == 2


CUSTOM = '"g (float[1] x) => (float[1] y) { y = my.Op(x) }"'


def test_ctrl_c_inside_a_custom_operator_stays_a_keyboard_interrupt():
    def interrupted(x):
        signal.default_int_handler(signal.SIGINT, None)

    text = '<ir_version: 10, opset_import: ["": 21, "my": 1]>' + CUSTOM.strip('"')
    source = onnx.parser.parse_model(text).SerializeToString()
    with pytest.raises(KeyboardInterrupt):
        tiercel.load(source, operators={"my.Op": interrupted}).run({"x": [1]})


@pytest.mark.parametrize(
    "work",
    [
        "conv.run(SMALL)",
        "conv.run(FOR_MINUTES)",
        "custom.run({'x': [1]})",
        "load('g (float[1] x) => (float[1] y) { y = Neg(x) }')",
    ],
)
def test_python_exits_while_daemon_threads_work(work):
    done = run_script(f"""
        custom = load({CUSTOM}, operators={{"my.Op": lambda x: time.sleep(0.001) or x}})
        def forever():
            while True:
                {work}
        for _ in range(3):
            threading.Thread(target=forever, daemon=True).start()
        time.sleep(0.1)
    """)
    assert (done.returncode, done.stderr) == (0, "")


def test_a_forked_child_can_use_a_session_that_was_running():
    done = run_script("""
        session = conv.session()
        threading.Thread(target=session.run, args=[FOR_MINUTES], daemon=True).start()
        time.sleep(0.2)
        if (child := os.fork()) == 0:
            signal.alarm(30)
            print(session.run(SMALL)["y"].item(), conv.run(SMALL)["y"].item(), flush=True)
            os._exit(0)
        print(os.waitpid(child, 0)[1])
    """)
    assert done.stdout == "324.0 324.0\n0\n", done.stderr


# Its arena holds two matrices of `side` by `side`. The operator lets calls meet.
LARGE_ARENA = """<ir_version: 10, opset_import: ["": 21, "my": 1]>
    g (float[side, 1] x) => (float[1, 1] y, float[4] draws) {
        row = Transpose(x)
        square = MatMul(x, row)
        soft = Softmax(square)
        top = ReduceMax(soft)
        y = my.Meet(top)
        draws = RandomUniform<shape = [4], seed = 1.0>()
    }"""


def load_meeting(barrier, **options):
    def meet(x):
        if threading.current_thread() is not threading.main_thread():
            barrier.wait(60)
        return x

    source = onnx.parser.parse_model(LARGE_ARENA).SerializeToString()
    return tiercel.load(source, operators={"my.Meet": meet}, threads=1, **options)


def burst(model, threads, side):
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(model.run, [{"x": np.ones((side, 1), np.float32)}] * threads))


def test_a_burst_of_threads_leaves_one_large_arena():
    model = load_meeting(threading.Barrier(6))
    model.run({"x": np.ones((2500, 1), np.float32)})
    alone = model.host_bytes
    burst(model, 6, 2500)
    assert alone > 40e6 and model.host_bytes < 1.01 * alone


def test_idle_arenas_do_not_fail_a_run_that_fits_the_limit():
    model = load_meeting(threading.Barrier(4), host_memory_limit=40_000_000)
    burst(model, 4, 1000)
    assert model.host_bytes > 30e6
    assert model.run({"x": np.ones((2000, 1), np.float32)})["y"] == pytest.approx(1 / 2000)


def test_threads_do_not_repeat_each_others_seeded_draws():
    results = burst(load_meeting(threading.Barrier(3)), 3, 2)
    assert len({result["draws"].tobytes() for result in results}) == 3
