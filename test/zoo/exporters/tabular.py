"""scikit-learn's estimators through skl2onnx, and XGBoost and LightGBM through onnxmltools."""

from typing import Any

import lightgbm
import numpy as np
import onnxmltools
import xgboost
from onnxmltools.convert.common.data_types import FloatTensorType
from skl2onnx import to_onnx
from sklearn import (
    calibration,
    cluster,
    compose,
    decomposition,
    discriminant_analysis,
    ensemble,
    feature_extraction,
    feature_selection,
    gaussian_process,
    impute,
    linear_model,
    mixture,
    multiclass,
    naive_bayes,
    neighbors,
    neural_network,
    preprocessing,
    svm,
    tree,
)
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.pipeline import make_pipeline

from test.zoo.exporters import keep

RANDOM = np.random.default_rng(0)
ROWS, FRESH = np.split(RANDOM.standard_normal((100, 5)).astype(np.float32), [90])
AMOUNTS = ROWS[:, 0] + ROWS[:, 1] * ROWS[:, 2]
CLASSES = np.digitize(AMOUNTS, [-0.5, 0.5])
TEXTS = np.array(
    [
        "The tiercel is a male falcon; the falcon is larger.",
        "A hawk, a kite and 2 owls flew by!",
        "Über den Wäldern: ein Falke, 隼",
        "",
        "Is the red fox hunting? The red kite is.",
        "owls_and_foxes hunt at night",
    ]
)


def from_scikit(name: str, estimator: Any, x: Any, y: Any, fresh: Any, **options: Any) -> None:
    estimator.fit(x, y)
    keep(name, to_onnx(estimator, x[:1], options=options or None), {"X": fresh})


def write_estimators() -> None:
    logistic = linear_model.LogisticRegression
    of_classes = [
        calibration.CalibratedClassifierCV(logistic(), method="isotonic"),
        cluster.KMeans(3),
        decomposition.PCA(3),
        discriminant_analysis.QuadraticDiscriminantAnalysis(),
        ensemble.AdaBoostClassifier(n_estimators=4),
        ensemble.BaggingClassifier(n_estimators=3),
        ensemble.GradientBoostingClassifier(n_estimators=4),
        ensemble.RandomForestClassifier(4),
        ensemble.StackingClassifier([("a", logistic()), ("b", tree.DecisionTreeClassifier())]),
        feature_selection.SelectKBest(k=2),
        linear_model.SGDClassifier(loss="modified_huber"),
        logistic(),
        mixture.GaussianMixture(2),
        multiclass.OneVsRestClassifier(logistic()),
        naive_bayes.BernoulliNB(),
        naive_bayes.GaussianNB(),
        neighbors.KNeighborsClassifier(weights="distance"),
        neighbors.LocalOutlierFactor(novelty=True),
        neural_network.MLPClassifier((8,), max_iter=20),
        preprocessing.KBinsDiscretizer(3, encode="onehot-dense"),
        preprocessing.Normalizer(),
        preprocessing.PolynomialFeatures(),
        preprocessing.PowerTransformer(),
        svm.SVC(probability=True),
    ]
    of_amounts = [
        ensemble.ExtraTreesRegressor(4),
        gaussian_process.GaussianProcessRegressor(alpha=0.1),
        linear_model.PoissonRegressor(),
        neighbors.KNeighborsRegressor(),
        svm.SVR(),
    ]
    for estimators, y in [(of_classes, CLASSES), (of_amounts, np.abs(AMOUNTS))]:
        for estimator in estimators:
            from_scikit(type(estimator).__name__, estimator, ROWS, y, FRESH)
    from_scikit("cdist", neighbors.KNeighborsRegressor(), ROWS, AMOUNTS, FRESH, optim="cdist")
    rows, fresh = (np.where(np.abs(x) > 1.3, np.nan, x) for x in (ROWS, FRESH))
    from_scikit("SimpleImputer", impute.SimpleImputer(), rows, None, fresh)
    from_scikit("KNNImputer", impute.KNNImputer(n_neighbors=3), rows, None, fresh)
    from_scikit("KNNImputer-complete", impute.KNNImputer(n_neighbors=3), rows, None, FRESH[:2] / 9)


def write_text_pipelines() -> None:
    vectorizers: dict[str, tuple[Any, dict[str, Any]]] = {
        "counts": (CountVectorizer(), {}),
        "pairs": (TfidfVectorizer(ngram_range=(1, 2), stop_words=["the", "is"]), {}),
        "letters": (TfidfVectorizer(analyzer="char", ngram_range=(2, 3)), {}),
        "bounded": (CountVectorizer(binary=True), {"tokenexp": r"\b\w\w+\b"}),
        "separated": (TfidfVectorizer(), {"separators": [" ", "[.]", r"\?", ",", ";", ":", "!"]}),
    }
    texts = TEXTS.reshape(-1, 1)
    for name, (vectorizer, settings) in vectorizers.items():
        columns = compose.ColumnTransformer([("text", vectorizer, 0)])
        pipeline = make_pipeline(columns, naive_bayes.MultinomialNB())
        pipeline.fit(texts, list("abcabc"))
        # The default locale is one that few machines have.
        options = {type(vectorizer): settings | {"locale": "C.UTF-8"}}
        keep(f"text-{name}", to_onnx(pipeline, texts[:1], options=options), {"X": texts[::-1]})
    words = np.array([["owl", "falcon"], ["kite", "a"], ["owl", "Wäldern"]])
    from_scikit("OneHotEncoder", preprocessing.OneHotEncoder(), words, None, words[::-1])
    from_scikit("OrdinalEncoder", preprocessing.OrdinalEncoder(), words, None, words[::-1])
    hasher = feature_extraction.FeatureHasher(16, input_type="string", dtype=np.float32)
    from_scikit("FeatureHasher", hasher, words, None, words)


def write_boosted_trees() -> None:
    rows, fresh = (np.where(x > 1.5, np.nan, x) for x in (ROWS, FRESH))
    types = [("X", FloatTensorType([None, 5]))]
    small = {"n_estimators": 5, "n_jobs": 1}
    quiet = small | {"verbose": -1, "min_child_samples": 5}
    for task, y in {"binary": CLASSES // 2, "classes": CLASSES, "amounts": AMOUNTS}.items():
        kind = "Regressor" if task == "amounts" else "Classifier"
        model = getattr(xgboost, f"XGB{kind}")(**small).fit(rows, y)
        keep(f"xgboost-{task}", onnxmltools.convert_xgboost(model, None, types), {"X": fresh})
        model = getattr(lightgbm, f"LGBM{kind}")(**quiet).fit(rows, y)
        keep(f"lightgbm-{task}", onnxmltools.convert_lightgbm(model, None, types), {"X": fresh})


if __name__ == "__main__":
    np.random.seed(0)
    write_estimators()
    write_text_pipelines()
    write_boosted_trees()
