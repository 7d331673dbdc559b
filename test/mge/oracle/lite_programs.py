"""Programs for `megenginelite`, which run alike on its own library and on Tiercel's.

`lite_programs.py RESULTS` pickles what each one yields. LITE_LIB_PATH chooses the library.
"""

import ctypes
import io
import json
import lzma
import pickle
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ciphers
import megenginelite as lite
import numpy as np
from lite_packages import SETTINGS, encrypted_package
from writer import package

TESTS = Path(__file__).parents[2]
MODEL = (TESTS / "fuzz/corpus/lite_package/seed_bare").read_bytes()
X = np.arange(6, dtype=np.float32).reshape(2, 3)


def recorded(name):
    return np.load(
        io.BytesIO(lzma.decompress((TESTS / f"mge/fixtures/{name}.npz.xz").read_bytes()))
    )


def load(file=MODEL, network=None):
    network = network or lite.LiteNetwork()
    with tempfile.NamedTemporaryFile() as stream:
        Path(stream.name).write_bytes(file)
        network.load(stream.name)
    return network


def with_cipher(name):
    config = lite.LiteConfig()
    config.bare_model_cryption_name = name
    return lite.LiteNetwork(config)


def outputs(network):
    return {name: network.get_io_tensor(name).to_numpy() for name in network.get_all_output_name()}


def run(network, x=X):
    network.get_io_tensor("x").set_data_by_copy(x)
    network.forward()
    network.wait()
    return outputs(network)


def signature(network):
    names = [*network.get_all_input_name(), *network.get_all_output_name()]
    layouts = [network.get_io_tensor(name).layout for name in names]
    return [(n, layout.shapes, layout.data_type) for n, layout in zip(names, layouts, strict=True)]


def fails(function, *arguments):
    try:
        function(*arguments)
    except RuntimeError:
        return True
    return False


def plain_models():
    for name in ["resnet", "shufflenet", "unet", "transformer", "group_local"]:
        arrays = recorded(name)
        for form in ["v1", "v2"]:
            network = load(arrays[f"file/{form}"].tobytes())
            yield signature(network)
            for number in [0, 1, 0]:
                yield run(network, arrays[f"input/{number}/x"])


def orders_of_names():
    def orders(network):
        inputs, outputs = network.get_all_input_name(), network.get_all_output_name()
        lists = [inputs, outputs]
        lists.append([network.get_input_name(i) for i in range(len(inputs))])
        lists.append([network.get_output_name(i) for i in range(len(outputs))])
        for setter in [network.set_start_callback, network.set_finish_callback]:
            setter(lambda shown: lists.append([key.name for key in shown]) or 0)
            held.append(lite.network.wrapper)  # The package keeps only its latest callback alive.
        network.forward()
        network.wait()
        return lists

    held = []
    for name in ["erfc_tails", "elementwise", "many_inputs"]:
        file = recorded(name)["file/v1"].tobytes()
        inputs, outputs, *_ = lists = orders(load(file))
        lasts = lite.LiteNetworkIO([lite.LiteIO(inputs[-1])], [lite.LiteIO(outputs[-1])])
        yield lists, orders(load(file, lite.LiteNetwork(io=lasts)))


def queries():
    network = lite.LiteNetwork()
    yield network.threads_number, network.device_id, network.stream_id
    yield fails(network.forward), fails(network.get_io_tensor, "x")
    network.threads_number = 2
    network.enable_cpu_inplace_mode()
    load(network=network)
    yield network.threads_number, network.is_cpu_inplace_mode(), signature(network)
    yield network.get_input_name(0), network.get_output_name(1)
    yield fails(setattr, network, "threads_number", 1), fails(network.get_output_name, 2)
    yield fails(network.get_io_tensor, "x", lite.LiteTensorPhase.LITE_OUTPUT)
    info = lite.get_model_io_info(str(TESTS / "fuzz/corpus/lite_package/seed_bare"))
    yield [(each.name, each.config_layout.shapes) for each in info.inputs + info.outputs]


def configured_inputs_and_outputs():
    x = lite.LiteIO("x", layout=lite.LiteLayout([5, 3]))
    listed = lite.LiteNetworkIO([x], [lite.LiteIO("absent"), lite.LiteIO("twice")])
    network = load(network=lite.LiteNetwork(io=listed))
    yield signature(network)
    yield run(network)


def packed_models():
    plain = package(MODEL, info=json.dumps(SETTINGS).encode())
    for file in [plain, *(encrypted_package(MODEL, name) for name in ciphers.BUILT_IN)]:
        network = load(file)
        yield network.threads_number, network.device_id, signature(network), run(network)
        network = lite.LiteNetwork()
        network.extra_configure(lite.LiteExtraConfig(True))
        load(file, network)
        yield network.threads_number, network.device_id, signature(network), run(network)
    yield fails(load, package(MODEL, info=json.dumps(SETTINGS | {"name": "other"}).encode()))


def encrypted_models():
    arrays = recorded("resnet")
    plain, x = arrays["file/v2"].tobytes(), arrays["input/0/x"]
    for name, (encrypt, default_key) in ciphers.BUILT_IN.items():
        yield run(load(encrypt(plain), with_cipher(name)), x)
        key = default_key[::-1]
        yield fails(load, encrypt(plain, key), with_cipher(name))
        lite.LiteGlobal.update_decryption_key(name, key)
        yield run(load(encrypt(plain, key), with_cipher(name)), x)
        lite.LiteGlobal.update_decryption_key(name, default_key)


@lite.LiteDecryptionFunc
def _xor(data, size, key, _key_size, output):
    if output:
        ctypes.memmove(output, bytes(b ^ key[0] for b in ctypes.string_at(data, size)), size)
    return size


def own_cipher():
    masked = bytes(byte ^ 77 for byte in MODEL)
    yield fails(load, masked, with_cipher("xor"))
    lite.LiteGlobal.register_decryption_and_key("xor", _xor, [77])
    yield run(load(masked, with_cipher("xor"))), run(load(package(masked, "xor")))


def shared_weights():
    arrays = recorded("resnet")
    first = load(arrays["file/v2"].tobytes())
    networks = [first, lite.LiteNetwork(), lite.LiteNetwork()]
    for network in networks[1:]:
        network.share_weights_with(first)

    def serve(number):
        return [run(networks[number], arrays["input/0/x"] + number + i) for i in range(5)]

    with ThreadPoolExecutor(3) as pool:
        yield list(pool.map(serve, range(3)))


def shared_arena():
    first, second = load(), lite.LiteNetwork()
    second.share_runtime_memroy(first)
    load(network=second)
    yield run(first), run(second, X + 1), run(first, X + 2)


def background_runs():
    network, done, threads = load(), threading.Event(), []

    def callback():
        threads.append(threading.get_ident())
        done.set()
        return 0

    network.async_with_callback(callback)
    for i in range(3):
        done.clear()
        network.get_io_tensor("x").set_data_by_copy(X + i)
        network.forward()
        yield done.wait(60), outputs(network)["y"], threading.get_ident() in threads


def start_and_finish_callbacks():
    for setter in [lite.LiteNetwork.set_start_callback, lite.LiteNetwork.set_finish_callback]:
        network, seen = load(), {}

        def callback(tensors, seen=seen):
            seen.update({key.name: tensor.to_numpy() for key, tensor in tensors.items()})
            return 0

        setter(network, callback)
        run(network)
        yield seen


def callers_memory():
    for forced in [False, True]:
        config = lite.LiteConfig()
        config.options.force_output_use_user_specified_memory = forced
        network = load(network=lite.LiteNetwork(config))
        arrays = {name: np.zeros(shape, np.float32) for name, shape, _ in signature(network)}
        for name, array in arrays.items():
            network.get_io_tensor(name).set_data_by_share(array)
        for i in range(2):
            arrays["x"][...] = X + i
            network.forward()
            network.wait()
            yield {name: array.copy() for name, array in arrays.items()}


def lasting_addresses():
    network = load()
    x, y = (network.get_io_tensor(name).get_data_by_share() for name in "xy")
    for i in range(2):
        x[...] = X + i
        network.forward()
        network.wait()
        yield y.copy()


def tensors():
    tensor = lite.LiteTensor(lite.LiteLayout([4, 6], "int32"))
    tensor.set_data_by_copy(np.arange(24, dtype=np.int32).reshape(4, 6))
    part = tensor.slice([1, 0], [9, -1], [2, 2])
    yield part.is_continue, part.nbytes, part.to_numpy(), tensor.slice([1], [3]).is_continue
    source = lite.LiteTensor(lite.LiteLayout([2, 3], "int32"))
    source.set_data_by_copy(-X.astype(np.int32))
    part.copy_from(source)
    yield tensor.to_numpy()
    tensor.slice([0, 4], [2, 6]).fill_zero()
    alias = lite.LiteTensor()
    alias.share_memory_with(tensor)
    alias.reshape([-1, 2, 4])
    yield alias.to_numpy(), tensor.to_numpy(), fails(alias.reshape, [5, -1])
    yield lite.LiteTensorConcat([tensor, tensor.slice([0, 1], [4, 3])], 1).to_numpy()
    yield fails(tensor.copy_from, lite.LiteTensor(lite.LiteLayout([4, 6], "float32")))
    batch = lite.TensorBatchCollector([3, 2, 3], "float32", lite.LiteDeviceType.LITE_CPU)
    for i in [2, 0, 1]:
        batch.collect_id(X + i, i)
    yield batch.to_numpy()


PROGRAMS = [
    plain_models,
    orders_of_names,
    queries,
    configured_inputs_and_outputs,
    packed_models,
    encrypted_models,
    own_cipher,
    shared_weights,
    shared_arena,
    background_runs,
    start_and_finish_callbacks,
    callers_memory,
    lasting_addresses,
    tensors,
]

if __name__ == "__main__":
    results = {program.__name__: list(program()) for program in PROGRAMS}
    maps = Path("/proc/self/maps").read_text()
    libraries = {name for name in ["libtiercel_lite", "libmegengine_shared"] if name in maps}
    Path(sys.argv[1]).write_bytes(pickle.dumps((libraries, results)))
