"""The text form of the IR. `docs/ir.md` describes it."""

from ir.text.printer import to_text, to_text_and_data
from ir.text.reader import parse
from ir.text.syntax import VERSION, TextError

__all__ = ["VERSION", "TextError", "parse", "to_text", "to_text_and_data"]
