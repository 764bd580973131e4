"""The thesis's experiment on Event: a stroke against a TIA."""

from ontram_tf import scripts
from ontram_tf.data.registry import EVENT
from ontram_tf.published import thesis_settings

OUTCOME = EVENT | {"missing": None, "cut": None, "score_cut": None}
PUBLISHED = thesis_settings(
    cib=(250, 5e-4, 8),
    cib_lsx=(200, 1e-4, 32),
    si_lsx=((200, 0.01, 32), (800, 0.1, None)),
    start_noise=0.1,
)

if __name__ == "__main__":
    scripts.experiment("event", __doc__, {"outcome": OUTCOME}, PUBLISHED)
