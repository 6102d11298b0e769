"""Attaching precomputed feature files to conversations."""

from collections.abc import Mapping
from pathlib import Path

from emocue.core.conversation import Conversation


def attach_feature_files(
    conversations: list[Conversation], files: Mapping[str, Path]
) -> list[Conversation]:
    """Return `conversations` with features.

    Args:
        conversations: The conversations that the files describe.
        files: A path for each modality: a table or array of rows, or OpenFace's per-frame CSV.
    """
    if not files:
        return conversations
    from emocue.encoders.action_units import attach_action_units
    from emocue.readers.features import attach_features
    from emocue.vision.openface import is_openface_file

    if "visual" in files and is_openface_file(Path(files["visual"])):
        conversations = attach_action_units(conversations, Path(files["visual"]))
        files = {name: path for name, path in files.items() if name != "visual"}
    return attach_features(conversations, files)
