"""Tables of text, as Markdown and HTML in which the text stays text."""

import html
import re
from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Table:
    title: str
    header: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]

    def to_markdown(self) -> str:
        def line(cells: Iterable[str]) -> str:
            return f"| {' | '.join(map(markdown_text, cells))} |"

        rule = "|" + "---|" * len(self.header)
        title = f"## {markdown_text(self.title)}"
        return "\n".join([title, "", line(self.header), rule, *map(line, self.rows)])

    def to_html(self) -> str:
        def line(tag: str, cells: Iterable[str]) -> str:
            parts = (f'<{tag} align="left">{html.escape(cell)}</{tag}>' for cell in cells)
            return f"<tr>{''.join(parts)}</tr>"

        body = line("th", self.header) + "".join(line("td", row) for row in self.rows)
        return f'<h4>{html.escape(self.title)}</h4><table cellpadding="3">{body}</table>'


@dataclass(frozen=True)
class Bullets:
    title: str
    items: tuple[str, ...]

    def to_markdown(self) -> str:
        return "\n".join([f"## {self.title}", "", *(f"- {markdown_text(i)}" for i in self.items)])

    def to_html(self) -> str:
        items = "".join(f"<li>{html.escape(item)}</li>" for item in self.items)
        return f"<h4>{html.escape(self.title)}</h4><ul>{items}</ul>"


@dataclass(frozen=True)
class Paragraph:
    title: str
    text: str

    def to_markdown(self) -> str:
        return f"## {self.title}\n\n{markdown_text(self.text)}"

    def to_html(self) -> str:
        return f"<h4>{html.escape(self.title)}</h4><p>{html.escape(self.text)}</p>"


def markdown_text(text: str) -> str:
    """One line that Markdown shows as it is."""
    return re.sub(r"([\\`*_\[\]<>|#&~$])", r"\\\1", " ".join(text.split()))
