"""Everything that needs Keras. Importing any part registers all layers for loading."""

from ontram_tf.nn import conv_block, loss, norm, terms
from ontram_tf.nn.ct import designs

__all__ = ["conv_block", "designs", "loss", "norm", "terms"]
