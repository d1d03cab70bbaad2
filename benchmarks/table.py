"""Tables that read well in a terminal and are also Markdown."""

from collections.abc import Sequence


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


def figure(value: float) -> str:
    return f"{value:.{0 if value >= 100 else 1 if value >= 10 else 2}f}"


def milliseconds(seconds: float | None) -> str:
    return "" if seconds is None else figure(1e3 * seconds)


def megabytes(size: float) -> str:
    return f"{size / 1e6:.{0 if size >= 1e7 else 1}f}"


def times(ratio: float | None) -> str:
    return "" if ratio is None else f"{figure(ratio)}x"
