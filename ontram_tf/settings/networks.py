"""The image networks by name, and where the frozen ones get their weights."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from os import PathLike
from pathlib import Path

from ontram_tf.errors import InputError, suggestion

Pretrained = str | PathLike[str] | None  # "download", a folder, or None for the local cache

# Each frozen encoder's model in timm, and the number of weights in its convolution kernels.
IMAGENET = {
    "imagenet-resnet18": ("resnet18.a1_in1k", 11_166_912),
    "imagenet-resnet34": ("resnet34.a1_in1k", 21_267_648),
    "imagenet-resnet50": ("resnet50.a1_in1k", 23_454_912),
    "imagenet-efficientnet-b0": ("efficientnet_b0.ra_in1k", 3_956_192),
    "imagenet-efficientnet-b1": ("efficientnet_b1.ft_in1k", 6_436_976),
    "imagenet-efficientnet-b2": ("efficientnet_b2.ra_in1k", 7_618_016),
}
_RESNETS = ("resnet18", "resnet34", "resnet50")
_FILE = "model.safetensors"


@dataclass(frozen=True)
class Network:
    """An encoder, the design around it, and the pooling: "max", "mean" or "attention".

    Without a design, the encoder is the whole network.
    """

    encoder: str
    design: str = ""
    pooling: str = ""

    @property
    def is_frozen(self) -> bool:
        """Whether its first stage never learns, so that each volume is read only once."""
        return self.encoder in (*IMAGENET, "compact")

    @property
    def is_multiple_instance(self) -> bool:
        return self.design == "mil"

    @property
    def reads_projection(self) -> bool:
        return self.design.startswith("mip")


def _networks() -> Iterator[tuple[str, Network]]:
    def with_either_pooling(encoder: str, *designs: str) -> Iterator[tuple[str, Network]]:
        for design in designs:
            yield f"{encoder}-{design}", Network(encoder, design, "max")
            yield f"{encoder}-{design}-gap", Network(encoder, design, "mean")

    yield from ((name, Network(name)) for name in ("thesis", "slice", "compact"))
    for encoder in ("custom3d", "deepsymnet", *_RESNETS):
        yield encoder, Network(encoder, "baseline", "mean")
        yield f"{encoder}-mirror", Network(encoder, "mirror", "mean")
        yield from with_either_pooling(encoder, "siamese-after", "siamese-before")
        yield f"{encoder}-siamese-tangle", Network(encoder, "siamese-tangle", "max")
    for encoder in ("custom2d", *_RESNETS, *(f"imagenet-{name}" for name in _RESNETS)):
        for pooling in ("max", "mean", "attention"):
            yield f"{encoder}-mil-{pooling}", Network(encoder, "mil", pooling)
    for encoder in IMAGENET:
        designs = ("mip-single", "mip-before", "mip-before-cut", "mip-after")
        yield from with_either_pooling(encoder, *designs)


NETWORKS = dict(_networks())


def network_named(name: str) -> Network:
    if name not in NETWORKS:
        raise InputError(f"There is no network {name!r}. {suggestion(name, NETWORKS)}")
    return NETWORKS[name]


def weights_digest(name: str, pretrained: Pretrained = None) -> str | None:
    """The SHA-256 of the ImageNet weights of the network `name`, if it has any."""
    if network_named(name).encoder not in IMAGENET:
        return None
    file = weights_file(name, pretrained)
    return _digest(file.resolve(), file.stat().st_mtime_ns)


@cache
def _digest(path: Path, _modified: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def weights_file(name: str, pretrained: Pretrained = None) -> Path:
    """Find the weights of the frozen network `name`. Only "download" may use the internet."""
    if (network := network_named(name)).encoder not in IMAGENET:
        raise InputError(f"The network {name!r} has no frozen encoder. It learns from scratch.")
    model, _ = IMAGENET[network.encoder]
    try:
        import huggingface_hub as hub
        import safetensors  # noqa: F401
    except ImportError:
        raise InputError(f"The network {name!r} needs: pip install 'ontram-tf[ct]'") from None
    by_hand = f"save https://huggingface.co/timm/{model}/resolve/main/{_FILE} as"
    if pretrained is not None and pretrained != "download":
        file = Path(pretrained, model, _FILE).expanduser()
        if not file.is_file():
            raise InputError(f"The weights of {name!r} are not in {pretrained}: {by_hand} {file}.")
        return file
    if isinstance(cached := hub.try_to_load_from_cache(f"timm/{model}", _FILE), str):
        return Path(cached)
    in_folder = f"{by_hand} FOLDER/{model}/{_FILE} and set `pretrained` to FOLDER."
    if pretrained is None:
        raise InputError(
            f'The network {name!r} needs ImageNet weights. Set `pretrained` to "download", or '
            + in_folder
        )
    try:
        return Path(hub.hf_hub_download(f"timm/{model}", _FILE))
    except Exception as error:  # The Hub's client and its HTTP library share no base class.
        raise InputError(
            f"The weights of {name!r} did not download ({type(error).__name__}). "
            f"Try again, or {in_folder}"
        ) from error
