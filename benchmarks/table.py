"""Tables that read well in a terminal and are also Markdown."""

from collections.abc import Iterator, Sequence

Sections = Iterator[tuple[str, str]]  # titles and bodies


def table(header: Sequence[str], rows: Sequence[Sequence[str]], text_columns: int = 1) -> str:
    """The first `text_columns` columns are aligned left, and the others right."""
    widths = [max(3, *map(len, column)) for column in zip(header, *rows, strict=True)]

    def line(cells: Sequence[str]) -> str:
        padded = (
            cell.ljust(width) if column < text_columns else cell.rjust(width)
            for column, (cell, width) in enumerate(zip(cells, widths, strict=True))
        )
        return f"| {' | '.join(padded)} |"

    rule = [
        "-" * (width - 1) + ("-" if i < text_columns else ":") for i, width in enumerate(widths)
    ]
    return "\n".join(map(line, [header, rule, *rows]))


def filled_table(header: Sequence[str], rows: Sequence[Sequence[str]], text_columns: int) -> str:
    """A table without the columns of figures that no row fills."""
    kept = [i for i in range(len(header)) if i < text_columns or any(row[i] for row in rows)]
    return table([header[i] for i in kept], [[row[i] for i in kept] for row in rows], text_columns)


def markdown(sections: Sections) -> str:
    return "\n".join(f"### {title}\n\n{body}\n" for title, body in sections)


def figure(value: float) -> str:
    return f"{value:.{0 if value >= 100 else 1 if value >= 10 else 2}f}"


def milliseconds(seconds: float | None) -> str:
    return "" if seconds is None else figure(1e3 * seconds)


def megabytes(size: float) -> str:
    return f"{size / 1e6:.{0 if size >= 1e7 else 1}f}"


def times(ratio: float | None) -> str:
    return "" if ratio is None else f"{figure(ratio)}x"
