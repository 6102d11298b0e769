"""Reading the members of a zip file, such as a workbook or a chat export, within the limits."""

import io
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from emocue.core.errors import InputError
from emocue.readers import limits
from emocue.readers.document import Document, quote_text

_SIGNATURES = (b"PK\x03\x04", b"PK\x05\x06")
_COMPRESSION_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
"""zipfile decompresses the other methods without a bound on the output size."""


def is_archive(document: Document) -> bool:
    """Return whether `document` starts as a zip file."""
    return document.data.startswith(_SIGNATURES)


class Archive:
    """An open zip file. Damage and excessive sizes raise InputError."""

    def __init__(self, document: Document) -> None:
        self._name = document.name
        with self._convert_errors():
            self._file = zipfile.ZipFile(io.BytesIO(document.data))
        self.sizes = {m.filename: m.file_size for m in self._file.infolist() if not m.is_dir()}
        """The declared uncompressed size of each member, in bytes."""

    def check_size(self, members: Iterable[str], extra_bytes: int = 0) -> None:
        """Raise if `members` and `extra_bytes` together exceed the size limit."""
        size = sum(self.sizes[member] for member in members) + extra_bytes
        limits.check_bytes(size, f"{self._name}, unpacked,")

    def read_member(self, member: str) -> bytes:
        """Return the content of `member`."""
        self.check_size([member])
        info = self._file.getinfo(member)
        if info.compress_type not in _COMPRESSION_METHODS or info.flag_bits & 1:
            raise InputError(
                f"{self._name}: {quote_text(member)} is encrypted or not compressed with deflate. "
                "Unzip the archive first."
            )
        # If the declared size is false, zipfile stops there and then fails the checksum.
        with self._convert_errors(), self._file.open(info) as file:
            return file.read(info.file_size + 1)

    @contextmanager
    def _convert_errors(self) -> Iterator[None]:
        try:
            yield
        except (
            zipfile.BadZipFile,
            zlib.error,
            EOFError,
            NotImplementedError,
            OSError,
            OverflowError,
            ValueError,
        ) as error:
            raise InputError(
                f"{self._name} is a damaged or truncated zip file ({type(error).__name__}). "
                "Copy or export it again."
            ) from error
