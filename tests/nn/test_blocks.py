"""The public Keras blocks."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose
from scipy.special import expit

from ontram_tf import (
    ComplexShift,
    CumulativeIntercept,
    LinearShift,
    OrdinalNLL,
    SimpleIntercept,
    image_network,
    load,
)
from ontram_tf.nn.conv_block import ConvBlock
from ontram_tf.nn.norm import BatchNorm
from ontram_tf.stats.likelihood import log_probability
from ontram_tf.stats.links import LINKS


@pytest.mark.parametrize(
    ("make", "shape", "output"),
    [
        (lambda: SimpleIntercept(5), (3,), (4,)),
        (lambda: CumulativeIntercept(2, scale=0.5), (3,), (1,)),
        (LinearShift, (3,), (1,)),
        (lambda: ComplexShift(hidden=(4, 2)), (3,), (1,)),
        (lambda: image_network("compact", (5, 4, 3, 2)), (5, 4, 3, 2), (3 * 4 * 3 * 16,)),
        (lambda: BatchNorm(momentum=0.5), (3,), (3,)),
        (lambda: ConvBlock(4, (2, 2, 1)), (5, 4, 3, 2), (2, 2, 3, 4)),
        (lambda: image_network("thesis", (8, 8, 4, 2)), (8, 8, 4, 2), (128,)),
    ],
)
def test_contract_of_shape_and_saving(make, shape, output, tmp_path):
    inputs, x = keras.Input(shape), np.random.default_rng(0).normal(size=(6, *shape))
    model = keras.Model(inputs, make()(inputs))
    assert model.output_shape == (None, *output)
    assert model(x).shape == (6, *output)
    model.save(tmp_path / "block.keras")
    assert_allclose(load(tmp_path / "block.keras")(x), model(x))


@pytest.mark.parametrize(("n_classes", "weights"), [(7, 696_614), (2, 695_969)])
def test_the_thesis_network_has_the_published_size(n_classes, weights):
    network = image_network("thesis", (128, 128, 30, 1))
    model = keras.Model(network.input, CumulativeIntercept(n_classes)(network.output))
    assert sum(np.prod(weight.shape) for weight in model.trainable_weights) == weights


def test_cutpoints_are_ordered_for_any_weights():
    rng, layer = np.random.default_rng(0), CumulativeIntercept(7)
    layer.build((None, 5))
    layer.set_weights([rng.normal(0, 5, weight.shape) for weight in layer.weights])
    assert np.all(np.diff(layer(rng.normal(size=(500, 5)))) >= 0)


def test_the_shift_has_no_bias():
    assert not np.any(LinearShift()(np.zeros((2, 3))))


@pytest.mark.parametrize("shape", [(4,), (4, 1)])
def test_the_loss_is_the_mean_log_probability(shape):
    h = np.sort(np.random.default_rng(0).normal(size=(4, 3)))
    p = np.diff(expit(h), prepend=0, append=1)
    loss = OrdinalNLL()(np.arange(4).reshape(shape), h)
    assert float(loss) == pytest.approx(-np.log(np.diag(p)).mean(), rel=1e-5)


@pytest.mark.parametrize("h", [[18.0, 19.0], [-19.0, -18.0]])
def test_the_loss_and_its_gradient_survive_the_tails(h):
    h = tf.Variable([h])
    with tf.GradientTape() as tape:
        loss = OrdinalNLL()(np.array([1]), h)
    gradient = tape.gradient(loss, h).numpy()
    assert float(loss) == pytest.approx(18.4587, abs=1e-4)
    assert sorted(np.abs(gradient[0])) == pytest.approx([0.58198, 1.58198], abs=1e-4)


@pytest.mark.parametrize("labels", [np.array([1, 2, 3]), np.array([0, 0.5, 1]), np.eye(3)])
def test_the_loss_refuses_other_labels(labels):
    with pytest.raises((ValueError, tf.errors.InvalidArgumentError), match="class indices"):
        OrdinalNLL()(labels, np.tile([0.0, 1.0], (3, 1)))


@pytest.mark.parametrize("link", LINKS)
@pytest.mark.parametrize("lower", [-30.0, -13, -11, -1, 2, 11, 13])
def test_each_links_loss_is_the_exact_one_with_a_finite_gradient(link, lower):
    h = tf.Variable([[lower, lower + 0.5, lower + 1]])
    with tf.GradientTape() as tape:
        loss = OrdinalNLL(link, ranges=True)(np.array([[1, 2]]), h)
    exact = -log_probability(np.array(lower), np.array(lower + 1), LINKS[link])
    assert float(loss) == pytest.approx(exact, rel=1e-4)
    assert np.isfinite(tape.gradient(loss, h)).all()
