"""A 3x3x3 "same" convolution and its two gradients, each in the form that is fast on a CPU."""

import tensorflow as tf

_STRIDES = (1, 1, 1, 1, 1)


def convolve(x: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
    return tf.nn.conv3d(x, kernel, _STRIDES, "SAME")


def input_gradient(x: tf.Tensor, kernel: tf.Tensor, upstream: tf.Tensor) -> tf.Tensor:
    return tf.raw_ops.Conv3DBackpropInputV2(
        input_sizes=tf.shape(x),
        filter=kernel,
        out_backprop=upstream,
        strides=_STRIDES,
        padding="SAME",
    )


def kernel_gradient(x: tf.Tensor, kernel: tf.Tensor, upstream: tf.Tensor) -> tf.Tensor:
    if x.dtype == tf.bfloat16:
        return tf.raw_ops.Conv3DBackpropFilterV2(
            input=x,
            filter_sizes=kernel.shape,
            out_backprop=upstream,
            strides=_STRIDES,
            padding="SAME",
        )
    # Without AVX-512 the 3D call above is a hundred times slower than this one, which folds the
    # first axis into the batch and its three taps into the channels.
    channels, filters = kernel.shape[3:]
    gradient = tf.raw_ops.Conv2DBackpropFilter(
        input=_neighbouring_planes(x),
        filter_sizes=(3, 3, 3 * channels, filters),
        out_backprop=tf.reshape(upstream, (-1, *upstream.shape[2:])),
        strides=_STRIDES[1:],
        padding="SAME",
    )
    return tf.transpose(tf.reshape(gradient, (3, 3, 3, channels, filters)), (2, 0, 1, 3, 4))


def _neighbouring_planes(x: tf.Tensor) -> tf.Tensor:
    """(batch, x, y, z, c) -> (batch * x, y, z, 3c): each plane between its two neighbours."""
    padded = tf.pad(x, [(0, 0), (1, 1), (0, 0), (0, 0), (0, 0)])
    planes = tf.concat([padded[:, tap : tap + x.shape[1]] for tap in range(3)], axis=-1)
    return tf.reshape(planes, (-1, *planes.shape[2:]))
