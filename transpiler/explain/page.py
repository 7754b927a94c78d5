"""An explanation as text and as HTML. All of the user's text is escaped, and there is no script."""

from collections.abc import Iterator, Mapping, Sequence
from html import escape

from tostatic.program.quick_dataclass import dataclass
from tostatic.program.quick_tuple import NamedTuple
from .notes import Note

_STYLE = """
.tostatic { font: 14px/1.45 system-ui, sans-serif; text-align: left; overflow-x: auto; }
.tostatic h1 { font-size: 1.4em; margin: 0; }
.tostatic h2 { font-size: 1em; margin: 1.4em 0 .4em; overflow-wrap: anywhere; }
.tostatic table { border-collapse: collapse; width: 100%; }
.tostatic td { padding: 1px .6em; vertical-align: top; text-align: left; }
.tostatic tr.noted { background: #8881; border-block: 1px solid #8882; }
.tostatic tr.first > td { padding-top: 1em; }
.tostatic .number, .tostatic .time { text-align: right; white-space: nowrap; width: 1%; }
.tostatic .number { opacity: .6; }
.tostatic .time { background: linear-gradient(to left, #e8743b66 var(--share), #0000 0); }
.tostatic .source { font: 13px/1.55 ui-monospace, monospace; white-space: pre-wrap; width: 58%; }
.tostatic b { border-radius: 3px; padding: 0 .4em; font-weight: 600; background: #8883; }
.tostatic b.kernel, .tostatic b.fused, .tostatic b.loop { background: #19a97944; }
.tostatic b.copied, .tostatic b.stored { background: #f0b40055; }
.tostatic b.numpy, .tostatic b.python { background: #5899da55; }
"""


class Line(NamedTuple):
    number: int
    source: str
    notes: Sequence[Note]
    seconds: float


class Listing(NamedTuple):
    file: str
    lines: Sequence[Line]

    def with_gaps(self) -> Iterator[tuple[bool, Line]]:
        """Each line, and whether lines before it are left out."""
        for before, line in zip((None, *self.lines), self.lines, strict=False):
            yield before is not None and before.number + 1 < line.number, line


def duration(seconds: float) -> str:
    scale, unit = next(((s, u) for s, u in ((1, "s"), (1e-3, "ms")) if seconds >= s), (1e-6, "us"))
    return f"{seconds / scale:.1f} {unit}"


@dataclass
class Report:
    name: str
    summary: str
    listings: Sequence[Listing]
    lists: Mapping[str, Sequence[str]]

    def __post_init__(self) -> None:
        self.total = sum(line.seconds for listing in self.listings for line in listing.lines)
        self.summary += f"; {duration(self.total)} a call" if self.total else ""

    def _time(self, line: Line) -> str:
        return f"{duration(line.seconds)} {line.seconds / self.total:4.0%}" if line.seconds else ""

    def text(self) -> str:
        rows, width = [f"{self.name} {self.summary}"], 14 if self.total else 0
        for listing in self.listings:
            rows += ["", listing.file]
            for gap, line in listing.with_gaps():
                rows += [""] * gap
                rows.append(f"{self._time(line):>{width}}{line.number:5} | {line.source}".rstrip())
                indent = " " * (width + 8 + len(line.source) - len(line.source.lstrip()))
                rows += [f"{indent}^ {note.category} {note.text}" for note in line.notes]
        for title, items in self.lists.items():
            rows += ["", title, *(f"  {item}" for item in items)] if items else []
        return "\n".join(rows)

    def _row(self, gap: bool, line: Line) -> str:
        notes = (f'<b class="{n.category}">{n.category}</b> {escape(n.text)}' for n in line.notes)
        share = f"--share: {line.seconds / (self.total or 1):.0%}"
        time = f'<td class="time" style="{share}">{self._time(line)}</td>' if self.total else ""
        return (
            f'<tr class="{"noted" * bool(line.notes)}{" first" * gap}">{time}'
            f'<td class="number">{line.number}</td><td class="source">{escape(line.source)}</td>'
            f"<td>{'<br>'.join(notes)}</td></tr>"
        )

    def fragment(self) -> str:
        rows = [f"<h1>{escape(self.name)}</h1>", f"<p>It {escape(self.summary)}.</p>"]
        for listing in self.listings:
            body = [self._row(gap, line) for gap, line in listing.with_gaps()]
            rows += [f"<h2>{escape(listing.file)}</h2>", "<table>", *body, "</table>"]
        for title, items in self.lists.items():
            bullets = "".join(f"<li>{escape(item)}</li>" for item in items)
            rows += [f"<h2>{title}</h2><ul>{bullets}</ul>"] if items else []
        return "\n".join([f'<div class="tostatic"><style>{_STYLE}</style>', *rows, "</div>"])

    def page(self) -> str:
        return (
            '<!doctype html>\n<html lang="en"><meta charset="utf-8">\n'
            '<meta name="viewport" content="width=device-width">\n'
            '<meta name="color-scheme" content="light dark">\n'
            f"<title>{escape(self.name)}</title>\n"
            f'<body style="margin: 2em auto; padding: 0 1em; max-width: 90em">\n'
            f"{self.fragment()}\n</body></html>\n"
        )
