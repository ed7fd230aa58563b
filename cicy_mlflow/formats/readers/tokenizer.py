"""The tokenizer for Python, NumPy, Sage, Macaulay2 and Mathematica lists."""

import re

from cicy_mlflow.errors import UserError
from cicy_mlflow.formats.readers.text_buffer import TextBuffer

MAX_RECORD_TOKENS = 100_000

_ROW = r"(?:0|[1-9]\d{0,8})(?:,\s*+(?:0|[1-9]\d{0,8})){0,999}+"
_DISPLAY_FORMS = "(?:Matrix|Table|Traditional|Standard|Input|Output|Full|TeX)Form|Grid"
_NUMBER_TYPES = r"(?:\w+\.)?(?:u?int|float|double|long|object)\w*"
# The group names are the token kinds. `integer_list` matches an entire row or matrix of small
# integers, a fast path for most of any file. `skip` and `statement` match the syntax that is known
# not to change a matrix, and `wrapper` the calls that return their argument's entries unchanged.
_TOKEN = re.compile(
    rf"""(?P<whitespace>\s*+)(?:
      (?P<integer_list>\[{_ROW}\] | \[\[{_ROW}\](?:,\s*+\[{_ROW}\]){{0,999}}+\]
        | \{{{_ROW}\}} | \{{\{{{_ROW}\}}(?:,\s*+\{{{_ROW}\}}){{0,999}}+\}})
    | (?P<comma>,(?!\s*dtype\s*=\s*['"]?{_NUMBER_TYPES}))
    | (?P<comment>\(\*)
    | (?P<skip>\#[^\n]* | //\s*(?:{_DISPLAY_FORMS})\b | ,\s*dtype\s*=\s*['"]?[\w.]+['"]? | \Z)
    | (?P<open>[\[{{(] | <\|)
    | (?P<close>[\]}})] | \|>)
    | (?P<message>[A-Za-z$][\w`$]*+::\w+\s*=)
    | (?P<statement>; | [A-Za-z_][\w.]*+\s*:?=(?!=) | (?:import|from)\ [\w.,*\ ]*
        | (?:{_DISPLAY_FORMS})\[[A-Za-z][\w,\ ]*\])
    | (?P<wrapper>(?:(?:\w+\.)?(?:(?:as)?array|[Mm]atrix|tensor|CICY)|{_NUMBER_TYPES})\(
        | (?:{_DISPLAY_FORMS}|Matrix)\[ | matrix(?=\ *\{{))
    | (?P<arrow>->|:>|:)
    | (?P<string>"(?:[^"\\]|\\.)*+" | '[^'\n]*')
    | (?P<atom>(?:[^\s\[\]{{}}(),;:"'<>|\#-]|-(?!>))++)
    | (?P<other>.)
    )""",
    re.VERBOSE | re.DOTALL,
)
_COMMENT_DELIMITER = re.compile(r"\(\*|\*\)")


class RecordTooLongError(UserError):
    """A record has more than MAX_RECORD_TOKENS tokens."""


class Tokenizer:
    """A cursor over the tokens of `buffer`.

    `token` and `kind` describe the current token, and `whitespace` is the whitespace before it.
    `bracket_depth` counts the brackets that are open before it, and `remaining_token_count` the
    tokens that the current record may still have.
    """

    def __init__(self, buffer: TextBuffer) -> None:
        self._buffer = buffer
        self.get_location = buffer.get_location
        self.kind = self.token = self.whitespace = ""
        self.bracket_depth = 0
        self.reset_token_limit()
        self.consume_token()

    def reset_token_limit(self) -> None:
        """Allow MAX_RECORD_TOKENS more tokens, as at the start of a record."""
        self.remaining_token_count = MAX_RECORD_TOKENS

    def consume_token(self) -> str:
        """Return the current token, and advance to the next one."""
        buffer = self._buffer
        consumed_token = self.token
        if self.kind == "open" or (self.kind == "wrapper" and consumed_token != "matrix"):
            self.bracket_depth += 1
        elif self.kind == "close":
            self.bracket_depth -= 1
        self.kind = "end"
        self.token = self.whitespace = ""
        while buffer.offset < len(buffer.text) or not buffer.is_exhausted:
            buffer.fill_buffer()
            match = _TOKEN.match(buffer.text, buffer.offset)
            assert match and match.lastgroup
            buffer.offset = match.end()
            self.whitespace = (self.whitespace + match["whitespace"])[-80:]
            if match.lastgroup == "comment":
                self._skip_comment()
            elif match.lastgroup != "skip":
                self.kind = match.lastgroup
                self.token = match[match.lastgroup]
                self.remaining_token_count -= 1
                break
        if self.remaining_token_count < 0:
            raise RecordTooLongError(
                f"{self.get_location()}: one record is longer than the limit of "
                f"{MAX_RECORD_TOKENS:,} tokens"
            )
        return consumed_token

    def skip_value(self, bracket_depth: int) -> None:
        """Advance to the end of the value that began at `bracket_depth`, with no token limit."""
        while self.kind != "end" and (
            self.bracket_depth > bracket_depth or self.kind not in ("comma", "close")
        ):
            self.reset_token_limit()
            self.consume_token()

    def _skip_comment(self) -> None:
        """Skip a Mathematica comment, which may contain nested comments."""
        buffer = self._buffer
        start_location = self.get_location()
        comment_depth = 1
        while comment_depth:
            buffer.fill_buffer()
            if delimiter := _COMMENT_DELIMITER.search(buffer.text, buffer.offset):
                buffer.offset = delimiter.end()
                comment_depth += 1 if delimiter[0] == "(*" else -1
            elif buffer.is_exhausted:
                raise UserError(f"{start_location}: a comment opens with (* and is never closed")
            else:  # the last character may be the first half of a delimiter
                buffer.offset = len(buffer.text) - 1
