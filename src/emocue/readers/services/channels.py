"""Naming numbered speakers and channels, and merging the channels by time."""

from collections.abc import Mapping, Sequence

from emocue.core.conversation import Utterance
from emocue.text.segmentation import Fragment, interleave_tracks


def interleave_channels(channels: Mapping[str | None, Sequence[Fragment]]) -> list[Utterance]:
    """Return the sentences of all channels, spoken by "Speaker 0", "Channel 1" or both.

    Args:
        channels: The fragments of each channel number. Their speakers are numbers or None, and
            each channel numbers its own.
    """

    def name_speakers(channel: str | None, fragments: Sequence[Fragment]) -> list[Fragment]:
        numbers = {fragment.speaker for fragment in fragments}
        names = {number: number and f"Speaker {number}" for number in numbers}
        if len(channels) > 1:
            names = {
                number: f"Channel {channel}" + (f", {name}" if name and len(names) > 1 else "")
                for number, name in names.items()
            }
        return [Fragment(f.text, f.start, f.end, names[f.speaker]) for f in fragments]

    return interleave_tracks(name_speakers(*item) for item in channels.items())
