"""A sliding buffer over a text that may be too large for memory."""

from typing import TextIO

from cicy_mlflow.formats.readers.records import MAX_RECORD_CHARACTERS


class TextBuffer:
    """A buffer over `head` followed by the contents of `file`. `text[offset:]` is unparsed."""

    def __init__(self, head: str, file: TextIO | None = None) -> None:
        self.text = head
        self.offset = 0
        self._file = file
        self._line_number = 1
        self._counted_offset = 0  # _line_number is the line of this offset

    @property
    def is_exhausted(self) -> bool:
        """Return whether the file has been read to its end."""
        return self._file is None

    def fill_buffer(self, lookahead: int = MAX_RECORD_CHARACTERS) -> None:
        """Buffer at least `lookahead` characters after the offset, or all that remain."""
        if self._file is not None and len(self.text) - self.offset < lookahead:
            self.get_line_number()  # counts the lines of the parsed text before it is discarded
            new_text = self._file.read(2 * lookahead)
            self.text = self.text[self.offset :] + new_text
            self.offset = self._counted_offset = 0
            if len(new_text) < 2 * lookahead:
                self._file = None

    def get_line_number(self) -> int:
        """Return the one-based line number of the current offset."""
        self._line_number += self.text.count("\n", self._counted_offset, self.offset)
        self._counted_offset = self.offset
        return self._line_number

    def get_location(self) -> str:
        """Return the current line as text, for messages."""
        return f"line {self.get_line_number()}"
