"""Names wines from their chemistry, with a scikit-learn pipeline that skl2onnx converted."""

import sys
from pathlib import Path

import numpy as np
import onnx

from examples.models.job import Answer, Job
from test.zoo.engines import Engine
from test.zoo.published import from_package, kept

WINES = np.array(["barolo", "grignolino", "barbera"])


def classifying(folder: Path, ensemble: str) -> Job:
    from sklearn.datasets import load_wine

    x, y = load_wine(return_X_y=True)
    x = x.astype(np.float32)
    x[::7, 3] = np.nan

    def train(path: Path) -> None:
        sys.path.append(str(from_package(folder, "skl2onnx").parent))
        import sklearn.ensemble
        from skl2onnx import to_onnx
        from sklearn.impute import SimpleImputer
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import StandardScaler

        trees = getattr(sklearn.ensemble, ensemble)(random_state=0)
        pipeline = make_pipeline(SimpleImputer(), StandardScaler(), trees)
        onnx.save(to_onnx(pipeline.fit(x[::2], WINES[y[::2]]), x[:1]), path)

    def run(model: Engine) -> Answer:
        outputs = model({"X": x})
        labels = np.array(outputs["output_label"], str)
        chances = np.array([[row[name] for name in WINES] for row in outputs["output_probability"]])
        text = f"{np.sum(labels == WINES[y])} of {y.size} right"
        return Answer(text, {"labels": labels[:, None] == WINES, "chances": chances})

    return Job([kept(folder / f"wine_{ensemble}.onnx", train)], run)


def random_forest(folder: Path) -> Job:
    return classifying(folder, "RandomForestClassifier")


def boosted_trees(folder: Path) -> Job:
    return classifying(folder, "GradientBoostingClassifier")
