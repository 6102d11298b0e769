"""The networks, by the names that the `network` setting takes."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING

from emocue.core.errors import SettingsError

if TYPE_CHECKING:
    from emocue.networks.base import Network

# Built-in networks are imported lazily, so that the setting can be validated without torch.
_NETWORKS: dict[str, str | type[Network]] = {
    "graphsmile": "emocue.networks.graphsmile:GraphSmile",
    "tsgcl": "emocue.networks.tsgcl:TSGCL",
    "mmgcn": "emocue.networks.mmgcn:MMGCN",
    "mmdfn": "emocue.networks.mmdfn:MMDFN",
    "m3net": "emocue.networks.m3net:M3Net",
    "dialoguecrn": "emocue.networks.dialoguecrn:DialogueCRN",
    "sacl": "emocue.networks.sacl:SACL",
    "bclstm": "emocue.networks.baselines:BcLSTM",
    "utterance": "emocue.networks.baselines:UtteranceOnly",
    "linear": "emocue.networks.baselines:LinearHead",
}


def register(name: str, network: type[Network]) -> None:
    """Make a network available to `train` and `load` in this process.

    Args:
        name: The value of the `network` setting that selects it.
        network: A subclass of `Network`.
    """
    _NETWORKS[name] = network


def check_network_name(name: str) -> None:
    """Raise `SettingsError` unless `name` is registered."""
    if name not in _NETWORKS:
        raise SettingsError(
            f"Unknown network '{name}'. The networks are {', '.join(_NETWORKS)}; "
            "add one of your own with emocue.networks.register."
        )


def get_network_class(name: str) -> type[Network]:
    """Return the class that is registered as `name`, importing it if necessary."""
    check_network_name(name)
    entry = _NETWORKS[name]
    network: type[Network] = resolve_name(entry) if isinstance(entry, str) else entry
    return network
