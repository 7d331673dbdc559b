"""Keras's layers and TensorFlow's functions, through tf2onnx."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import tensorflow as tf
import tf2onnx
from keras import layers

from test.zoo.exporters import keep

RANDOM = np.random.default_rng(0)
IMAGES = RANDOM.standard_normal((3, 32, 32, 3)).astype(np.float32)
SERIES = RANDOM.standard_normal((3, 7, 8)).astype(np.float32)
TOKENS = np.array([[5, 2, 9, 0, 0], [1, 7, 3, 8, 4]], np.int32)


def write(name: str, function: Callable[[Any], Any], x: Any, free_axes: int = 1) -> None:
    function(tf.constant(x))  # Makes the weights.
    signature = [tf.TensorSpec([None] * free_axes + [*x.shape[free_axes:]], x.dtype, "x")]
    traced = tf.function(lambda x: function(x))
    keep(name, tf2onnx.convert.from_function(traced, signature, opset=17)[0], {"x": x})


def chain(*steps: Any) -> Any:
    return keras.Sequential(list(steps))


def detect(images: Any) -> Any:
    corners = tf.sigmoid(tf.reshape(images[0, :4], [-1, 2]))[:40]
    boxes = tf.concat([corners / 2, corners / 2 + 0.4], 1)
    kept = tf.gather(boxes, tf.image.non_max_suppression(boxes, corners[:, 0], 5, 0.4))
    return tf.image.crop_and_resize(images, kept, tf.zeros_like(kept[:, 0], tf.int32), [5, 4])


def accumulate(x: Any) -> Any:
    return tf.map_fn(lambda row: tf.cond(row[0, 0] > 0, lambda: tf.cumsum(row), lambda: -row), x)


def main() -> None:
    keras.utils.set_random_seed(0)
    convolutions = chain(
        layers.ZeroPadding2D(),
        layers.Conv2D(8, 3, 2, "same"),
        layers.BatchNormalization(),
        layers.ReLU(6),
        layers.SeparableConv2D(8, 3, dilation_rate=2, activation="swish"),
        layers.MaxPooling2D(3, 2, "same"),
        layers.DepthwiseConv2D(3, depth_multiplier=2, activation="hard_swish"),
        layers.AveragePooling2D(2, 1, "same"),
        layers.GlobalAveragePooling2D(),
        layers.Dense(4, "softmax"),
    )
    write("convolutions", convolutions, IMAGES, 3)
    enlarging = chain(
        layers.Conv2DTranspose(8, 3, 2, "same"),
        layers.GroupNormalization(2),
        layers.PReLU(shared_axes=[1, 2]),
        layers.UpSampling2D(interpolation="bilinear"),
        layers.Cropping2D(3),
        layers.Resizing(20, 30, "nearest"),
    )
    write("enlarging", enlarging, IMAGES)
    write("causal", chain(layers.Conv1D(4, 3, padding="causal"), layers.Flatten()), SERIES)
    write("volumes", chain(layers.Conv3D(4, 2), layers.MaxPooling3D()), IMAGES[..., None])
    for kind in (layers.LSTM, layers.GRU, layers.SimpleRNN):
        write(kind.__name__, layers.Bidirectional(kind(6, return_sequences=True)), SERIES, 2)
    write("masked", chain(layers.Embedding(10, 8, mask_zero=True), layers.LSTM(4)), TOKENS, 2)
    attention, norm = layers.MultiHeadAttention(2, 4), layers.LayerNormalization()
    write("attention", lambda x: norm(x + attention(x, x, use_causal_mask=True)), SERIES, 2)
    write("detection", detect, IMAGES, 3)
    write("control", accumulate, SERIES, 2)
    write("selection", lambda x: (*tf.math.top_k(x, 3), tf.boolean_mask(x, x[..., 0] > 0)), SERIES)
    write("blocks", lambda x: tf.nn.space_to_depth(x, 2)[:, ::-2, None, 1:], IMAGES, 3)
    write("unique", lambda x: (*tf.unique(x[0]), tf.one_hot(x, 10)), TOKENS, 2)


if __name__ == "__main__":
    main()
