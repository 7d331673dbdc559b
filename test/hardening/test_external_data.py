"""A model cannot copy a file from outside its folder into what it is converted to."""

import numpy as np
import onnx.parser
import pytest

import tiercel

SECRET = np.float32([4, 2])


def save_model(path, location):
    model = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["": 21]>
        g () => (float[2] y) { y = Identity(w) }""")
    tensor = onnx.TensorProto
    weights = model.graph.initializer.add(
        name="w", data_type=tensor.FLOAT, dims=[2], data_location=tensor.EXTERNAL
    )
    weights.external_data.add(key="location", value=str(location))
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(model.SerializeToString())
    return path


@pytest.mark.parametrize(
    "location",
    ["{root}/model2/data", "../model2/data", "sub/../../model2/data", "link", "folder/data", ""],
)
def test_no_path_or_link_leads_out(tmp_path, location):
    (tmp_path / "model2").mkdir()
    SECRET.tofile(tmp_path / "model2/data")
    path = save_model(tmp_path / "model/m.onnx", location.format(root=tmp_path))
    path.with_name("link").symlink_to("../model2/data")
    path.with_name("folder").symlink_to("../model2")
    with pytest.raises(tiercel.InvalidModelError, match="inside the model's folder"):
        tiercel.load(path)


def test_hugging_faces_cache_of_links_loads(tmp_path):
    save_model(tmp_path / "blobs/1a", "model.onnx_data")
    SECRET.tofile(tmp_path / "blobs/2b")
    snapshot = tmp_path / "snapshots/3c"
    snapshot.mkdir(parents=True)
    (snapshot / "model.onnx").symlink_to("../../blobs/1a")
    (snapshot / "model.onnx_data").symlink_to("../../blobs/2b")
    assert tiercel.load(snapshot / "model.onnx").run({})["y"].tolist() == SECRET.tolist()
