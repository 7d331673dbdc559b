"""A build of the source package for some models alone."""

import json
import os
import subprocess

from test.packages import cases, networks


def test_it_runs_its_model_and_refuses_another_on_loading(run, checkout, build_runner, tmp_path):
    other = cases.network_case(networks.encoder_layer, tmp_path)
    own = cases.network_case(networks.mobilenet_v2, tmp_path)
    run(checkout / "dev", "build", "--target", "arm64-musl", "--models", tmp_path / "model.tier")
    whole, small = (checkout / "dist" / name for name in ("arm64-musl", "arm64-musl-small"))
    sizes = [(prefix / "lib/libtiercel_lite.so").stat().st_size for prefix in (whole, small)]
    assert sizes[1] < 0.8 * sizes[0]

    emulator = json.loads(os.environ["TIERCEL_EMULATORS"])["cortex-a76"]
    command = [*emulator, build_runner("arm64-musl", small) / "run_cases"]
    cases.write([own], tmp_path)
    run(*command, cwd=tmp_path)
    cases.check([own], tmp_path)
    cases.write([other], tmp_path)
    refusal = subprocess.run(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True).stderr
    assert refusal.startswith("load: ")
    assert "built for other models, and has no kernel for" in refusal
