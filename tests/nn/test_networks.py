"""Every image network, on any Keras backend. Nothing here needs TensorFlow or conftest.py.

`ONTRAM_ALL_NETWORKS=1` extends the contract to every name, and adds a step at full size for each.
`ONTRAM_PRETRAINED` names a folder of ImageNet weights, which are otherwise downloaded.
"""

import os
from functools import cache

import keras
import numpy as np
import pytest
from keras.ops import convert_to_numpy as to_numpy
from numpy.testing import assert_allclose
from safetensors.numpy import save_file
from scipy import ndimage

from ontram_tf import InputError, image_network, load
from ontram_tf.nn.ct.bags import InBag
from ontram_tf.nn.ct.symmetry import Sides, Tangle
from ontram_tf.nn.networks import frozen_stage, slice_importance, trainable_stage, weights_digest
from ontram_tf.settings.networks import IMAGENET, NETWORKS, weights_file

if keras.backend.backend() == "jax":
    import jax

    jax.config.update("jax_default_matmul_precision", "highest")  # A GPU's default has 10 bits.

EVERY_NAME = list(NETWORKS)
EACH_PART_ONCE = [
    "compact",
    "custom3d",
    "resnet18-mirror",
    "custom3d-siamese-after",
    "custom3d-siamese-before-gap",
    "deepsymnet-siamese-tangle",
    "custom2d-mil-max",
    "resnet34-mil-attention",
    "resnet50-mil-mean",
    "imagenet-resnet18-mil-attention",
    "imagenet-resnet18-mip-single",
    "imagenet-resnet18-mip-before-cut",
    "imagenet-resnet18-mip-after-gap",
    "imagenet-efficientnet-b0-mip-before",
]
IS_THOROUGH = os.environ.get("ONTRAM_ALL_NETWORKS") == "1"
FULL_SIZE = (91, 109, 91, 1)


def pretrained_for(name):
    if NETWORKS[name].encoder not in IMAGENET:
        return None
    source = os.environ.get("ONTRAM_PRETRAINED", "download")
    if problem := why_unavailable(NETWORKS[name].encoder, source):
        pytest.skip(problem)
    return source


@cache
def why_unavailable(encoder, source):
    try:
        weights_file(f"{encoder}-mip-single", source)
    except InputError as error:
        if "did not download" not in str(error) and "are not in" not in str(error):
            raise
        return str(error)


def is_flat(name):
    return name == "slice" or NETWORKS[name].reads_projection


def planted(n, shape, rng):
    """Brains on a background of zero. Every second one has a bright lesion on either side."""
    labels, volumes = np.arange(n) % 2, np.zeros((n, *shape), "float32")
    volumes[:, 1:-1, 1:-1] = rng.normal(0.3, 0.01, volumes[:, 1:-1, 1:-1].shape)
    width, height, depth, _ = shape
    for volume in volumes[1::2]:
        side = volume[:: rng.choice([1, -1])]
        side[1 : width // 2 - 1, height // 4 : -height // 4, depth // 4 : 1 + 3 * depth // 4] += 0.6
    return volumes, labels.astype("float32")


def classifier(stage, learning_rate=1e-3):
    head = keras.layers.Dense(1, kernel_initializer="zeros")
    model = keras.Model(stage.input, head(stage.output))
    # TensorFlow takes longer to trace a deep network than to run its few steps without a graph.
    is_deep = keras.backend.backend() == "tensorflow" and len(stage.trainable_weights) > 40
    loss = keras.losses.BinaryCrossentropy(from_logits=True)
    model.compile(
        keras.optimizers.Adam(learning_rate), loss, run_eagerly=is_deep and not IS_THOROUGH
    )
    return model


def input_gradient(model, x):
    if keras.backend.backend() == "jax":
        return np.asarray(jax.jit(jax.grad(lambda x: model(x).sum()))(x))
    from ontram_tf.nn.backend.graph import value_and_gradients

    x = keras.Variable(x)
    return value_and_gradients(lambda: keras.ops.sum(model(x.value)), [x])[1][0].numpy()


def size(model):
    return sum(int(np.prod(weight.shape)) for weight in model.trainable_weights)


@pytest.mark.parametrize("name", EVERY_NAME if IS_THOROUGH else EACH_PART_ONCE)
def test_contract_of_shape_learning_saving_and_saliency(name, tmp_path):
    if name == "slice":
        pytest.xfail("Under its dropout, what it learns from 8 flat pictures fails in inference.")
    network, pretrained = NETWORKS[name], pretrained_for(name)
    shape = (37, 40, 1, 1) if is_flat(name) else (11, 10, 8, 1)
    volumes, labels = planted(16, shape, np.random.default_rng(0))
    whole = image_network(name, shape, 0, pretrained)
    stage, x = whole, volumes
    if network.is_frozen:
        frozen = frozen_stage(name, shape, pretrained)
        stage, x = whole.get_layer(name), frozen.predict_on_batch(volumes)
        assert not frozen.trainable_weights
    assert whole.name == stage.name == name

    # The loss of guessing is 0.69. It must fall for unseen patients, in inference mode.
    model = classifier(stage, 0.03 if network.is_frozen else 1e-3)
    for _ in range(80):
        model.train_on_batch(x[:8], labels[:8])
        logits = model.predict_on_batch(x[8:])[:, 0]
        if (loss := np.logaddexp(0, (1 - 2 * labels[8:]) * logits).mean()) < 0.45:
            break
    assert loss < 0.45

    whole.save(tmp_path / "network.keras")
    loaded = load(tmp_path / "network.keras")
    (tmp_path / "network.keras").unlink()
    features = to_numpy(loaded(volumes[8:]))
    assert features.shape == (8, *whole.output_shape[1:]) == (8, loaded.output_shape[1])
    through_head = to_numpy(model.layers[-1](features))[:, 0]
    assert_allclose(through_head, logits, rtol=1e-3, atol=1e-3)

    gradient = input_gradient(loaded, np.stack([volumes[1], 0 * volumes[0]]))
    assert np.isfinite(gradient).all() and gradient[0].any()


@pytest.mark.parametrize("name", EVERY_NAME if IS_THOROUGH else ["custom3d-siamese-tangle"])
def test_a_training_step_at_full_size(name):
    shape = (182, 218, 1, 1) if is_flat(name) else FULL_SIZE
    model = classifier(image_network(name, shape, 0, pretrained_for(name)))
    assert np.isfinite(model.train_on_batch(*planted(2, shape, np.random.default_rng(0))))
    assert all(np.isfinite(weight).all() for weight in model.get_weights())
    assert model.layers[-1].get_weights()[0].any()


@pytest.mark.parametrize(
    ("name", "weights", "pooled_map"),
    [
        ("custom3d", 73_936, (23, 28, 23, 64)),
        ("deepsymnet", 129_024, (45, 54, 45, 64)),
        ("resnet18", 33_160_000, (3, 4, 3, 512)),
        ("resnet34", 63_469_632, (3, 4, 3, 512)),
        ("resnet50", 46_155_072, (3, 4, 3, 2048)),
        ("custom3d-mirror", 73_936, (23, 28, 23, 64)),
        ("custom3d-siamese-after", 73_936 + 98_944, (12, 28, 23, 64)),
        ("custom3d-siamese-before", 73_936 + 86_400, (12, 28, 23, 64)),
        ("custom3d-siamese-tangle", 73_936 + 86_400 + 55 * 64, (12, 28, 23, 64)),
        ("resnet18-siamese-after-gap", 33_160_000 + 328_320, (2, 4, 3, 512)),
        ("resnet18-siamese-tangle", 33_160_000 + 115_072 + 55 * 512, (2, 4, 3, 64)),
        ("custom2d-mil-mean", 24_752, (28, 23, 64)),
        ("resnet18-mil-attention", 11_170_240 + 128 * 512 + 257, (4, 3, 512)),
        ("resnet34-mil-max", 21_278_400, (4, 3, 512)),
        ("resnet50-mil-max", 23_501_760, (4, 3, 2048)),
    ],
)
def test_sizes_are_the_published_ones(name, weights, pooled_map):
    network = image_network(name, FULL_SIZE)
    assert size(network) == weights
    assert network.get_layer("pool").input.shape[1:] == pooled_map


@pytest.mark.parametrize(
    ("encoder", "mean", "some"),
    [
        ("resnet18", 0.357197, {436: 7.02612, 216: 2.19996, 228: 0.50756}),
        ("resnet34", 0.49593, {137: 14.39832, 457: 2.56561, 476: 0.68308}),
        ("resnet50", 0.11829, {372: 10.12271, 1742: 2.67397, 394: 0.57177}),
        ("efficientnet-b0", -0.020021, {638: 3.4353, 135: 1.55693, 160: 0.5203}),
        ("efficientnet-b2", 0.130308, {125: 4.5341, 1287: 2.26962, 168: 1.14856}),
    ],
)
def test_frozen_features_are_those_of_timm(encoder, mean, some):
    """The numbers are the spatial means of timm's `forward_features`, with the front at the top."""
    name, (i, j) = f"imagenet-{encoder}-mip-single-gap", np.indices((45, 54))
    picture = (np.sin(i * i / 300 + j / 7) * np.cos(j * j / 500) + 1) / 2
    stage = frozen_stage(name, (45, 54, 1, 1), pretrained_for(name))
    features = to_numpy(stage(picture[None, ..., None, None], training=True))[0]
    assert_allclose([features.mean(), *features[list(some)]], [mean, *some.values()], atol=1e-4)
    assert stage is frozen_stage(name, (45, 54, 1, 1), pretrained_for(name))


def test_a_seed_decides_the_starting_weights():
    first, again, other = (
        trainable_stage("custom2d-mil-attention", (8, 8, 8, 1), seed).get_weights()
        for seed in (1, 1, 2)
    )
    assert all(map(np.array_equal, first, again, strict=True))
    assert not any(np.array_equal(a, b) for a, b in zip(first, other, strict=True) if a.ndim > 1)


@pytest.mark.parametrize(
    ("name", "width"),
    [
        ("custom3d-mirror", 9),
        ("custom3d-siamese-after", 9),
        ("custom3d-siamese-before", 10),
        ("imagenet-resnet18-mip-before-cut", 37),
        ("imagenet-resnet18-mip-after-gap", 37),
        ("imagenet-efficientnet-b0-mip-before", 37),
    ],
)
def test_symmetric_input_gives_a_zero_difference(name, width):
    shape = (width, 40, 1, 1) if is_flat(name) else (width, 8, 8, 1)
    pretrained = pretrained_for(name)
    network = frozen_stage(name, shape, pretrained) if pretrained else image_network(name, shape, 0)
    x = np.random.default_rng(0).random((3, *shape), "float32")
    x[1] = (x[1] + x[1, ::-1]) / 2
    difference = keras.Model(network.input, network.get_layer("difference").output)
    for training in (True, False):
        largest = np.abs(to_numpy(difference(x, training=training))).reshape(3, -1).max(axis=1)
        assert largest[1] <= 1e-5 * largest[0] and largest[[0, 2]].all()


def test_hemispheres_mirror_each_other_about_the_midline():
    sides = to_numpy(Sides(cut=True)(np.arange(91.0).reshape(1, 91, 1, 1, 1))).reshape(2, 45)
    assert sides.tolist() == [list(range(45)), list(range(90, 45, -1))]


def test_tangle_convolves_each_channel_with_its_counterpart_only():
    layer, x = Tangle(seed=0), np.random.default_rng(0).normal(size=(4, 5, 4, 3, 2))
    tangled, (kernel, bias) = to_numpy(layer(x)), layer.get_weights()
    for patient, c in np.ndindex(2, 2):
        expected = bias[c] + sum(
            ndimage.correlate(x[2 * patient + side, ..., c], kernel[..., side, c], mode="constant")
            for side in (0, 1)
        )
        assert_allclose(tangled[patient, ..., c], expected, atol=1e-5)


@pytest.mark.parametrize(
    ("grid", "pixels", "in_bag"),
    [
        ((91, 109), [0, 100, 101], [0, 0, 1]),
        ((32, 40), [12, 13, 900], [0, 1, 1]),
        ((91, 109), [0, 3, 100], [0, 1, 1]),
        ((91, 109), [0, 0, 0], [1, 1, 1]),
    ],
    ids=["the paper's rule", "a coarser grid", "a small lesion", "an empty mask"],
)
def test_the_bag_holds_the_slices_with_enough_pixels(grid, pixels, in_bag):
    x = np.arange(np.prod(grid)).reshape(1, *grid, 1, 1) < np.array(pixels)[:, None]
    assert to_numpy(InBag()(x.astype("float32"))).tolist() == in_bag


def test_slices_outside_the_bag_change_nothing_and_an_empty_mask_trains():
    stage = trainable_stage("custom2d-mil-attention", (12, 14, 5, 1), 0)
    x = np.random.default_rng(0).random((2, 12, 14, 5, 1), "float32")
    x[0, :, :, 3:] = 0
    other = x.copy()
    other[0, :, :, 3:] = -9
    for training in (True, False):
        assert_allclose(*(to_numpy(stage(v, training=training)) for v in (x, other)), atol=1e-5)
    importance = slice_importance(stage, x[..., 0])
    assert (importance > 0).tolist() == [[1, 1, 1, 0, 0], [1] * 5]
    assert_allclose(importance.sum(axis=1), 1, rtol=1e-6)

    model = classifier(stage)
    for _ in range(2):
        model.train_on_batch(0 * x, np.ones(2))
    assert all(np.isfinite(weight).all() for weight in model.get_weights())


@pytest.mark.parametrize(
    ("pooling", "pooled", "importance"),
    [("max", [3, 5, 2, 0], [5 / 8, 3 / 8, 0]), ("mean", [2, 3, 1.5, 0], [0.5, 0.5, 0])],
)
def test_pooling_and_importance_of_a_worked_bag(pooling, pooled, importance):
    bag = np.array([[[3, 1, 2, 0, 1], [1, 5, 1, 0, 1], [9, 9, 9, 9, 0]]], "float32")
    stage = trainable_stage(f"imagenet-resnet18-mil-{pooling}", (3, 5))
    assert_allclose(to_numpy(stage(bag)), [pooled])
    assert_allclose(slice_importance(stage, bag), [importance])


def test_absent_weights_are_never_fetched_unasked(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *_: pytest.fail("A download"))
    with pytest.raises(InputError, match='Set `pretrained` to "download"'):
        image_network("imagenet-resnet18-mil-max", FULL_SIZE)
    with pytest.raises(InputError, match=r"save https.*resnet18\.a1_in1k.model\.safetensors"):
        image_network("imagenet-resnet18-mil-max", FULL_SIZE, pretrained=tmp_path)


def test_a_damaged_file_or_that_of_another_model_is_refused(tmp_path):
    name, file = "imagenet-resnet18-mil-max", tmp_path / IMAGENET["imagenet-resnet18"][0]
    file.mkdir()
    (file := file / "model.safetensors").write_bytes(b"abc")
    assert weights_digest(name, tmp_path).startswith("ba7816bf8f01cfea")
    with pytest.raises(InputError, match="cannot be read"):
        frozen_stage(name, FULL_SIZE, tmp_path)
    save_file({"bn1.running_var": np.ones(64), "conv1.weight": np.ones((64, 3, 7, 7))}, file)
    with pytest.raises(InputError, match="another model"):
        frozen_stage(name, FULL_SIZE, tmp_path)


@pytest.mark.parametrize(
    ("name", "shape", "message"),
    [
        ("resnet18-miror", FULL_SIZE, "Did you mean 'resnet18-mirror'"),
        ("resnet18", (91, 109, 91), r"must be \(x, y, z, channels\)"),
        ("imagenet-resnet18-mip-after", FULL_SIZE, "takes a projection"),
        ("imagenet-resnet18-mil-max", (8, 8, 8, 2), "takes one channel"),
    ],
)
def test_a_wrong_name_or_shape_is_explained(name, shape, message):
    with pytest.raises(InputError, match=message):
        image_network(name, shape, pretrained=name in NETWORKS and pretrained_for(name))
