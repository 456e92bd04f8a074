"""Reading zstd as a stream. The library's own reader takes a cut-off file for a whole one."""

import io
from typing import IO, Any

from zstandard import ZstdDecompressor, ZstdError

__all__ = ["ZstdError", "ZstdReader"]

# Small, since a few bytes can inflate to 128 KiB.
_STEP = 1024


class ZstdReader(io.RawIOBase):
    def __init__(self, source: IO[bytes]) -> None:
        self._source = source
        self._frame = ZstdDecompressor().decompressobj()
        self._ready = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not self._ready:
            left_over = self._frame.unused_data if self._frame.eof else b""
            piece = left_over or self._source.read(_STEP)
            if not piece:
                if not self._frame.eof:
                    raise EOFError("it ends in the middle of a frame")
                return 0
            if self._frame.eof:
                self._frame = ZstdDecompressor().decompressobj()
            self._ready = memoryview(self._frame.decompress(piece))
        count = min(len(buffer), len(self._ready))
        buffer[:count], self._ready = self._ready[:count], self._ready[count:]
        return count
