"""Every way to compute a block, against a float64 reference that shares no code with it."""

import os

import numpy as np
import pytest
import tensorflow as tf

from ontram_tf import image_network
from ontram_tf.nn.backend import graph
from ontram_tf.nn.backend.device import KERNELS, cpu_has_bfloat16
from ontram_tf.nn.conv_block import ConvBlock
from ontram_tf.nn.ct.conv_norm import ConvNorm
from ontram_tf.nn.ct.pooling import MaxPool

# Relative errors. Rounding to bfloat16 changes a few pooling winners, which move whole gradients.
GRADIENT_ERRORS = {"fused": 2e-4, "fused-bfloat16": 0.06, "plain": 0.02, "plain-bfloat16": 0.15}


def reference(x, kernel, bias, gamma, beta, pool, statistics=None):
    padded, (nx, ny, nz) = tf.pad(x, [(0, 0), (1, 1), (1, 1), (1, 1), (0, 0)]), x.shape[1:4]
    z = sum(
        tf.tensordot(padded[:, i : i + nx, j : j + ny, k : k + nz], kernel[i, j, k], 1)
        for i, j, k in np.ndindex(3, 3, 3)
    )
    activation = tf.nn.relu(z + bias)
    mean, variance = statistics or tf.nn.moments(activation, [0, 1, 2, 3])
    y = (activation - mean) / tf.sqrt(variance + 1e-3) * gamma + beta
    for axis, step in enumerate(pool, start=1):
        starts = np.arange(y.shape[axis] // step) * step
        y = tf.maximum(tf.gather(y, starts, axis=axis), tf.gather(y, starts + step - 1, axis=axis))
    return y


def noise(shape, rng):
    return rng.normal(size=shape)


def sparse_mask(shape, rng):
    """Nearly constant, which is where sums drift and pooling meets ties."""
    x = np.zeros(shape)
    for volume in x:
        corner = rng.integers(np.array(shape[1:-1]) - 1)
        lesion = volume[tuple(slice(at, at + 4) for at in corner)]
        lesion[:] = rng.random(lesion.shape)
    return x


def error(found, exact):
    return np.linalg.norm(tf.cast(found, "float64") - exact) / np.linalg.norm(exact)


def built_block(shape, pool, rng, filters=8):
    block = ConvBlock(filters, pool, seed=0)
    block.build(shape)
    block.bias.assign(rng.normal(0.05, 0.1, filters))
    block.norm.gamma.assign(rng.uniform(0.5, 1.5, filters) * (-1) ** np.arange(filters))
    block.norm.beta.assign(rng.normal(size=filters))
    return block


@pytest.fixture(params=KERNELS)
def kernels(request, monkeypatch):
    """The name of the kernels in use. bfloat16 is never chosen without hardware for it."""
    name = request.param if cpu_has_bfloat16() else request.param.removesuffix("-bfloat16")
    monkeypatch.setenv("ONTRAM_KERNELS", name)
    return name


@pytest.mark.parametrize(
    ("draw", "shape", "pool"),
    [
        (noise, (4, 12, 10, 8, 16), (2, 2, 2)),
        (noise, (3, 9, 7, 5, 3), (2, 2, 2)),
        (noise, (8, 2, 2, 2, 16), (2, 2, 2)),
        (sparse_mask, (32, 32, 40, 32, 1), (2, 2, 1)),
    ],
    ids=["noise", "odd grid", "tiny map", "1.3 million voxels of masks"],
)
def test_training_output_and_every_gradient_match_float64(kernels, draw, shape, pool, monkeypatch):
    monkeypatch.setattr(
        "ontram_tf.nn.backend.fused._LARGE_MAP", 3000
    )  # Noise and masks go in pieces.
    rng = np.random.default_rng(0)
    block = built_block(shape, pool, rng, filters=4 if draw is sparse_mask else 8)
    x = tf.constant(draw(shape, rng), "float32")
    weights = [block.kernel, block.bias, block.norm.gamma, block.norm.beta]
    upstream = rng.normal(0.3, 1, block.compute_output_shape(shape))

    @tf.function
    def ours(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = tf.cast(block(x, training=True), "float32")
        return y, tape.gradient(y, [x, *weights], tf.constant(upstream, "float32"))

    exact_inputs = [tf.cast(each, "float64") for each in (x, *weights)]
    with tf.GradientTape() as tape:
        tape.watch(exact_inputs)
        exact_y = reference(*exact_inputs, pool)
    exact = tape.gradient(exact_y, exact_inputs, tf.constant(upstream))

    y, gradients = ours(x)
    errors = dict(
        zip(
            ["x", "kernel", "bias", "gamma", "beta"],
            map(error, gradients, exact, strict=True),
            strict=True,
        )
    )
    if draw is sparse_mask:
        del errors["x"]  # Where the background ties, any winner gives a valid gradient.
    assert error(y, exact_y) < (5e-3 if "bfloat16" in kernels else 1e-5)
    assert max(errors.values()) < GRADIENT_ERRORS[kernels], errors


@pytest.mark.parametrize("draw", [noise, sparse_mask])
def test_prediction_matches_float64_whatever_the_training_precision(kernels, draw):
    rng, shape = np.random.default_rng(1), (3, 9, 8, 6, 2)
    block, x = built_block(shape, (2, 2, 2), rng), draw(shape, rng).astype("float32")
    block.norm.mean.assign(rng.normal(size=8))
    block.norm.variance.assign(rng.uniform(0.5, 2, 8))
    kernel, bias, gamma, beta, *statistics, _ = (tf.cast(w, "float64") for w in block.weights)
    exact = reference(x.astype(float), kernel, bias, gamma, beta, (2, 2, 2), statistics)
    assert error(block(x), exact) < 1e-5


def test_training_and_prediction_agree_after_one_step(kernels):
    rng, shape = np.random.default_rng(2), (4, 12, 10, 8, 16)
    block, x = built_block(shape, (2, 2, 2), rng), 5 + 3 * noise(shape, rng).astype("float32")
    while_training = block(x, training=True)
    assert error(while_training, tf.cast(block(x), "float64")) < 0.01


def windows(x, size, stride):
    """(batch, ..., places, channels): the zero-padded window about every `stride`-th voxel."""
    space = x.shape[1:-1]
    framed = tf.pad(x, [(0, 0), *[(size // 2, size // 2)] * len(space), (0, 0)])
    numbers = np.arange(np.prod(framed.shape[1:-1])).reshape(framed.shape[1:-1])
    about = np.lib.stride_tricks.sliding_window_view(numbers, [size] * len(space))
    about = about[(slice(None, None, stride),) * len(space)]
    voxels = tf.reshape(framed, (len(x), -1, x.shape[-1]))
    return tf.gather(voxels, about.reshape(*about.shape[: len(space)], -1), axis=1)


def conv_norm_reference(layer, x, shortcut, kernel, gamma, beta, counted):
    kernel = tf.reshape(kernel, (-1, *kernel.shape[-2:]))
    z = tf.tensordot(windows(x, layer.size, layer.stride), kernel, 2)
    mean, variance = tf.nn.moments(z[counted], list(range(z.ndim - 1)))
    return (z - mean) / tf.sqrt(variance + 1e-5) * gamma + beta + shortcut


def with_gradients(function, inputs, upstream):
    with tf.GradientTape() as tape:
        tape.watch([each for each in inputs if tf.is_tensor(each)])
        y = tf.cast(function(*inputs), upstream.dtype)
    return [y, *tape.gradient(y, inputs, upstream)]


@pytest.mark.parametrize(
    ("draw", "shape", "size", "stride"),
    [
        (noise, (3, 9, 8, 7, 16), 3, 1),
        (noise, (3, 10, 9, 8, 16), 3, 2),
        (noise, (3, 10, 9, 7, 16), 1, 2),
        (noise, (3, 7, 6, 8, 2), 5, 1),
        (noise, (3, 11, 8, 9, 1), 7, 2),
        (noise, (8, 2, 1, 3, 128), 3, 1),
        (noise, (6, 12, 9, 8), 3, 2),
        (sparse_mask, (16, 32, 40, 32, 1), 3, 1),
        (sparse_mask, (4, 21, 25, 21, 1), 7, 2),
    ],
    ids=["3", "3 by 2", "1 by 2", "5", "odd stem", "tiny map", "bag", "masks", "stem on masks"],
)
def test_conv_norm_output_and_every_gradient_match_float64(
    kernels, draw, shape, size, stride, monkeypatch
):
    monkeypatch.setattr("ontram_tf.nn.ct.conv_norm._SMALLEST_FUSED_MAP", 100)
    rng, filters = np.random.default_rng(0), 4 if draw is sparse_mask else 8
    layer = ConvNorm(filters, size, stride, relu=size > 1, use_bias=size == 5, seed=0)
    layer.build(shape)
    layer.norm.gamma.assign(rng.uniform(0.5, 1.5, filters) * (-1) ** np.arange(filters))
    layer.norm.beta.assign(rng.normal(size=filters))
    output = layer.compute_output_shape(shape)
    x, shortcut = (tf.constant(each, "float32") for each in (draw(shape, rng), noise(output, rng)))
    counted = np.arange(shape[0]) > (1 if len(shape) == 4 else -1)
    flags = None if counted.all() else tf.constant(counted, "float32")
    weights = [layer.kernel.value, layer.norm.gamma.value, layer.norm.beta.value]
    upstream = tf.constant(rng.normal(0.3, 1, output))

    @tf.function(autograph=False)
    def ours(*maps):
        def block(x, shortcut, *_):
            return layer(x, shortcut, flags, training=True)

        return with_gradients(block, [*maps, *weights], tf.cast(upstream, "float32"))

    def before_relu(*inputs):
        return conv_norm_reference(layer, *inputs, counted)

    # Rounding flips a few ReLUs, which would hide finer errors. So both use the same ones.
    y, *gradients = ours(x, shortcut)
    passed = upstream * (y.numpy() > 0) if layer.relu else upstream
    exact_inputs = [tf.cast(each, "float64") for each in (x, shortcut, *weights)]
    exact_y, *exact = with_gradients(before_relu, exact_inputs, passed)
    exact_y = tf.nn.relu(exact_y) if layer.relu else exact_y
    errors = dict(
        zip(
            ["x", "shortcut", "kernel", "gamma", "beta"],
            map(error, gradients, exact, strict=True),
            strict=True,
        )
    )
    assert error(y, exact_y) < (6e-3 if "bfloat16" in kernels else 1e-5)
    assert max(errors.values()) < (0.015 if "bfloat16" in kernels else 1e-4), errors

    # After one step the running statistics are this batch's, with any bias.
    assert error(layer(x, shortcut), exact_y) < (6e-3 if "bfloat16" in kernels else 1e-5)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize(
    ("shape", "stride"), [((2, 6, 5, 4, 3), 2), ((2, 6, 5, 4, 3), 1), ((2, 8, 7, 3), 2)]
)
def test_max_pooling_and_its_gradient_match_float64(dtype, shape, stride):
    rng, layer = np.random.default_rng(0), MaxPool(stride)
    # Whole numbers up to 256 are exact in bfloat16, so that none tie.
    x = 1 + rng.permutation(np.prod(shape[:-1]))[:, None] + np.arange(shape[-1], dtype=float)
    x, upstream = x.reshape(shape), noise(layer.compute_output_shape(shape), rng)
    exact = with_gradients(
        lambda x: tf.reduce_max(windows(x, 3, stride), -2), [tf.constant(x)], tf.constant(upstream)
    )
    ours = tf.function(lambda x: with_gradients(layer, [x], tf.cast(upstream, dtype)))
    errors = list(map(error, ours(tf.cast(x, dtype)), exact, strict=True))
    assert errors[0] == 0 and errors[1] < (0.01 if dtype == "bfloat16" else 1e-6)


@pytest.mark.parametrize("name", ["thesis", "custom3d-mirror"])
def test_saliency_is_the_same_with_every_kind_of_kernel(name, monkeypatch):
    network, rng = image_network(name, (9, 8, 8, 1), seed=0), np.random.default_rng(0)
    x, found = tf.constant(noise((2, 9, 8, 8, 1), rng), "float32"), []
    upstream = tf.ones((2, network.output_shape[1]))
    for each in KERNELS:
        monkeypatch.setenv("ONTRAM_KERNELS", each)
        saliency = graph.compiled(lambda x: with_gradients(network, [x], upstream), network.input)
        found.append(saliency(x)[1])
    assert max(error(each, tf.cast(found[0], "float64")) for each in found) < 1e-4


@pytest.mark.parametrize(
    "processor",
    [{"TF_ENABLE_ONEDNN_OPTS": "0"}, {"ONEDNN_MAX_CPU_ISA": "AVX2"}],
    ids=["oneDNN off", "AVX2 only"],
)
def test_other_processors_are_right_too(processor, python):
    chosen = "every_gradient and fused and odd"
    python("-m", "pytest", __file__, "-k", chosen, env=os.environ | processor)
