"""The thesis's experiment on the ordinal mRS, or on whatever levels the cohort declares."""

from ontram_tf import scripts
from ontram_tf.published import thesis_settings

PUBLISHED = thesis_settings(
    cib=(250, 1e-4, 32),
    cib_lsx=(200, 5e-5, 32),
    si_lsx=((1500, 0.001, 32), (1000, 0.01, None)),
    start_noise=0.01,
)

if __name__ == "__main__":
    scripts.experiment("mrs_ordinal", __doc__, {"outcome": {"cut": None}}, PUBLISHED)
