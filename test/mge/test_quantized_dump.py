import numpy as np

import tiercel


def test_a_dumped_network_is_quantized(recorded, tmp_path):
    fixture = recorded("resnet")
    source, target = tmp_path / "resnet.mge", tmp_path / "resnet.tier"
    source.write_bytes(fixture.file(fixture.keys("file/")[0]))
    report = tiercel.quantize(source, target, samples=[inputs for inputs, _ in fixture.runs()])
    assert any(step.type == "int8" for step in report.steps)
    inputs, expected = fixture.runs()[0]
    for name, found in tiercel.load(target).run(inputs).items():
        assert np.linalg.norm(found - expected[name]) < 0.05 * np.linalg.norm(expected[name])
