"""The CT paper's designs on SOOP's real masks, beside the thesis's network and `compact`."""

from ontram_tf import scripts

NETWORKS = (
    *("compact", "thesis"),
    *("custom3d", "custom3d-mirror", "custom3d-siamese-after", "custom2d-mil-attention"),
)
STUDY = {
    "models": ["POLR", "POLR+volume", *NETWORKS],
    "members": 1,
    "images": {"shape": [16, 20, 16]},
    "model": {name: {"terms": "SI-LSx-CSb", "network": name} for name in NETWORKS},
}

if __name__ == "__main__":
    scripts.experiment("ct_networks", __doc__, STUDY, {"images": {"shape": [91, 109, 91]}})
