"""The thesis's experiment on the binary mRS: above 2 against up to 2."""

from ontram_tf import scripts
from ontram_tf.data.registry import MRS_LEVELS
from ontram_tf.published import thesis_settings

PUBLISHED = thesis_settings(
    cib=(250, 5e-4, 32),
    cib_lsx=(200, 1e-5, 32),
    si_lsx=((200, 0.01, 32), (1000, 0.1, None)),
    start_noise=0.1,
)

if __name__ == "__main__":
    scripts.experiment("mrs_binary", __doc__, {"outcome": {"cut": 2}}, PUBLISHED, MRS_LEVELS)
