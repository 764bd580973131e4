"""Everything that needs Keras. Importing any part registers all layers for loading."""

from ontram_tf.nn import compact, conv_block, loss, norm, terms
from ontram_tf.nn.ct import designs

__all__ = ["compact", "conv_block", "designs", "loss", "norm", "terms"]
