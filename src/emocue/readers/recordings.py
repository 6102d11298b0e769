"""Distinguishing recordings from transcripts."""

from pathlib import Path

_AUDIO = "aac ac3 aif aiff amr au caf flac m4a m4b mka mp2 mp3 oga ogg opus sph w64 wav weba wma"
_VIDEO = "3gp avi flv m2ts m4v mkv mov mp4 mpeg mpg mts mxf ogv ts webm wmv"
_HEADERLESS = (
    "722 al alaw alw g711a g711u g722 g723 g723_1 g726 g729 gsm mulaw pcm pcma pcmu raw rco slin "
    "sln sln12 sln16 sln24 sln32 sln44 sln48 tco ul ulaw ulw vox"
)
SUFFIXES = frozenset(f".{suffix}" for suffix in f"{_AUDIO} {_VIDEO} {_HEADERLESS}".split())

_SHARED_WITH_TEXT = (".al", ".raw", ".sln", ".ts")
"""Suffixes that source code, project files and text exports also use."""
_SNIFFED_BYTE_COUNT = 4096
_CONTROL_BYTES = frozenset(range(32)) - frozenset(b"\t\n\r\f")


def is_recording(path: str | Path) -> bool:
    """Return whether `path` names audio or video. It need not exist."""
    path = Path(path)
    suffix = path.suffix.lower()
    return suffix in SUFFIXES and not (suffix in _SHARED_WITH_TEXT and _is_text_file(path))


def _is_text_file(path: Path) -> bool:
    try:
        if not path.is_file():
            return False
        with path.open("rb") as file:
            head = file.read(_SNIFFED_BYTE_COUNT)
    except OSError:
        return False
    return b"\n" in head and _CONTROL_BYTES.isdisjoint(head)
