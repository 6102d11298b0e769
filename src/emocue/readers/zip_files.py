"""Zip files of transcripts, such as the exports of WhatsApp and Slack."""

import logging
import re
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import PurePosixPath

from emocue.core.conversation import Conversation
from emocue.core.errors import InputError, warn
from emocue.readers.archives import Archive, is_archive
from emocue.readers.chats import slack
from emocue.readers.document import Document, quote_text

logger = logging.getLogger(__name__)

_WHATSAPP_CHAT = re.compile(r"_chat\.txt|[^/]*WhatsApp[^/]*\.txt")
_HIDDEN_MEMBER = re.compile(r"(?:^|/)(?:\.|~\$|__MACOSX/)")


def parse_archive(
    document: Document,
    suffixes: Collection[str],
    parse_member: Callable[[Document], list[Conversation]],
) -> list[Conversation]:
    """Return the conversations of every transcript in a zip file, and warn of the other members.

    Args:
        document: The zip file.
        suffixes: The suffixes of the members to read.
        parse_member: Parses one member.
    """
    archive = Archive(document)
    names = sorted(name for name in archive.sizes if not _HIDDEN_MEMBER.search(name))
    if "mimetype" in names or "[Content_Types].xml" in names:
        raise InputError(
            f"{document.name} is a document in an unsupported format. Save it as .docx or .xlsx."
        )
    # The other members of a WhatsApp export are its attachments.
    names = list(filter(_WHATSAPP_CHAT.fullmatch, names)) or names
    selected = [name for name in names if PurePosixPath(name).suffix.lower() in suffixes]
    archive.check_size(selected)
    is_slack_export = slack.is_export(selected)
    members = (
        slack.merge_channels(archive, selected)
        if is_slack_export
        else _read_members(archive, selected)
    )

    parsed: dict[str, list[Conversation]] = {}
    failures: list[InputError] = []
    for name, data in members:
        try:
            parsed[name] = parse_member(
                Document(f"{document.name}/{name}", data, None, document.columns)
            )
        except InputError as error:
            failures.append(error)
    if not parsed:
        raise next(iter(failures), None) or InputError(
            f"{document.name} is a zip file with no transcript. Unzip it to label its recordings."
        )
    for failure in failures:
        warn(f"A member of the archive was skipped. {failure}")
    if skipped := sorted(set(names) - set(selected)):
        warn(
            f"{document.name}: {len(skipped):,} members such as {quote_text(skipped[0])} are not "
            "transcripts, and were skipped. Unzip the archive to label its recordings."
        )
    logger.info("%s: read %d members of the archive", document.name, len(parsed))
    return list(_merge_members(parsed, document))


def _read_members(archive: Archive, names: list[str]) -> list[tuple[str, bytes]]:
    """Return each member's content. What a .docx or .xlsx member unpacks to counts as well."""
    members = [Document(name, archive.read_member(name)) for name in names]
    nested_bytes = 0
    for member in filter(is_archive, members):
        with suppress(InputError):  # The member's parser reports the damage.
            nested_bytes += sum(Archive(member).sizes.values())
    archive.check_size(names, nested_bytes)
    return [(member.name, member.data) for member in members]


def _merge_members(
    parsed: dict[str, list[Conversation]], document: Document
) -> Iterator[Conversation]:
    """Make the conversation ids and the row indexes unique within the archive."""
    stems = {name: name.rpartition(".")[0] for name in parsed}
    has_unique_stems = len(set(stems.values())) == len(stems)
    row_offset = 0
    for name, conversations in parsed.items():
        prefix = document.stem if len(parsed) == 1 else stems[name] if has_unique_stems else name
        for conversation in conversations:
            identifier = conversation.id
            if identifier == PurePosixPath(name).stem:
                identifier = prefix
            elif len(parsed) > 1:
                identifier = f"{prefix}/{identifier}"
            utterances = conversation.utterances
            if row_offset:
                utterances = tuple(replace(u, row=(u.row or 0) + row_offset) for u in utterances)
            yield replace(conversation, id=identifier, utterances=utterances, source=document.path)
        row_offset += sum(map(len, conversations))
