"""The ai.onnx.ml operators, beside ONNX Runtime."""

import numpy as np
import pytest

WORDS = np.array([["b", "zz"], ["a", "b"]], object)
NUMBERS = np.float32([[1, np.nan, -3], [0, 0, 0], [4, 2, 0.5]])
FINITE = np.nan_to_num(NUMBERS)

# A tree of two tests, and a tree that is one leaf.
TREES = {
    "nodes_treeids": [0, 0, 0, 0, 0, 1],
    "nodes_nodeids": [0, 1, 2, 3, 4, 0],
    "nodes_modes": ["BRANCH_LEQ", "LEAF", "BRANCH_GT", "LEAF", "LEAF", "LEAF"],
    "nodes_featureids": [0, 0, 1, 0, 0, 0],
    "nodes_values": [0.0, 0.0, 3.0, 0.0, 0.0, 0.0],
    "nodes_truenodeids": [1, 0, 3, 0, 0, 0],
    "nodes_falsenodeids": [2, 0, 4, 0, 0, 0],
    "nodes_missing_value_tracks_true": [0, 0, 1, 0, 0, 0],
}


def leaves(prefix, ids, weights):
    fields = {"treeids": [0, 0, 0, 1], "nodeids": [1, 3, 4, 0], "ids": ids, "weights": weights}
    return TREES | {f"{prefix}_{name}": value for name, value in fields.items()}


@pytest.fixture
def check(models):
    return lambda op, inputs, **arguments: models.check(f"ai.onnx.ml.{op}", inputs, **arguments)


@pytest.mark.parametrize(
    ("op", "inputs", "attributes"),
    [
        ("Imputer", [NUMBERS], {"imputed_value_floats": [7.0], "replaced_value_float": np.nan}),
        ("Scaler", [FINITE], {"offset": [1.0, 2.0, 3.0], "scale": [2.0, 0.5, 1.0]}),
        *[("Normalizer", [FINITE], {"norm": norm}) for norm in ("MAX", "L1", "L2")],
        ("OneHotEncoder", [WORDS], {"cats_strings": ["b", "a"]}),
        ("OneHotEncoder", [FINITE], {"cats_int64s": [4, 0, 1]}),
        ("CategoryMapper", [WORDS], {"cats_strings": ["b", "a"], "cats_int64s": [5, 6]}),
        ("LabelEncoder", [[7, 1]], {"keys_int64s": [1], "values_strings": ["one"]}),
        ("FeatureVectorizer", [FINITE, FINITE], {"inputdimensions": [2, 4]}),
        ("ArrayFeatureExtractor", [WORDS, [1]], {}),
        ("LinearRegressor", [FINITE], {"coefficients": [1.0, 2.0, 3.0], "intercepts": [0.5]}),
    ],
)
def test_features(check, op, inputs, attributes):
    check(op, inputs, **attributes)


@pytest.mark.parametrize("aggregate", ["SUM", "AVERAGE", "MIN", "MAX"])
def test_tree_regressor(check, aggregate):
    trees = leaves("target", [0, 1, 0, 0], [1.0, -2.0, 4.0, 3.0])
    options = {"aggregate_function": aggregate, "base_values": [0.5, 0.0]}
    check("TreeEnsembleRegressor", [NUMBERS], n_targets=2, **trees, **options)


@pytest.mark.parametrize(
    ("labels", "ids", "weights", "transform"),
    [
        (["a", "b", "c"], [0, 1, 2, 1], [1.0, 2.0, 4.0, 0.5], "SOFTMAX"),
        (["a", "b", "c"], [0, 1, 2, 1], [1.0, 2.0, 4.0, 0.5], "SOFTMAX_ZERO"),
        (["a", "b"], [0, 0, 0, 0], [-1.0, 0.7, 0.2, 0.1], "LOGISTIC"),
    ],
)
def test_tree_classifier(check, labels, ids, weights, transform):
    options = {"classlabels_strings": labels, "post_transform": transform}
    check(
        "TreeEnsembleClassifier", [NUMBERS], outputs=2, **leaves("class", ids, weights), **options
    )


def test_a_binary_forest_scores_its_second_class(models):
    trees = leaves("class", [0, 0, 0, 0], [0.1, 0.7, 0.2, 0.1])
    op = "ai.onnx.ml.TreeEnsembleClassifier"
    model = models.node(op, [NUMBERS], outputs=2, classlabels_int64s=[5, 6], **trees)
    models.expect(*model, [np.int64([6, 5, 5]), np.float32([[0.2, 0.8], [0.8, 0.2], [0.7, 0.3]])])


def test_linear_classifier(models, check):
    weights = {"coefficients": models.floats(9), "intercepts": models.floats(3)}
    options = {"classlabels_ints": [4, 5, 6], "post_transform": "LOGISTIC"}
    check("LinearClassifier", [FINITE], outputs=2, **weights, **options)


@pytest.mark.parametrize("kernel", ["LINEAR", "POLY", "RBF", "SIGMOID"])
def test_svm_regressor(models, check, kernel):
    machine = {"support_vectors": models.floats(12), "coefficients": models.floats(4), "rho": [0.3]}
    options = {"n_supports": 4, "kernel_type": kernel, "kernel_params": [0.2, 0.5, 3.0]}
    check("SVMRegressor", [FINITE], **machine, **options)


@pytest.mark.parametrize("probabilities", [False, True])
@pytest.mark.parametrize("classes", [2, 3])
def test_svm_classifier(models, check, classes, probabilities):
    f, pairs = models.floats, classes * (classes - 1) // 2
    machine = {
        "vectors_per_class": [2] * classes,
        "support_vectors": f(6 * classes),
        "coefficients": f(2 * classes * (classes - 1)),
        "rho": f(pairs) / 10,
        "classlabels_ints": list(range(classes)),
        "kernel_type": "RBF",
        "kernel_params": [0.2, 0.0, 3.0],
    }
    if probabilities:
        machine |= {"prob_a": f(pairs), "prob_b": f(pairs)}
    check("SVMClassifier", [f(8, 3)], outputs=2, **machine)
