"""Tables that read well both in a terminal and rendered."""


def markdown_table(rows: list[list[str]]) -> str:
    """The first row is the heading, and the first column is the only one aligned left."""
    lines = [[cell.replace("|", "\\|") for cell in row] for row in rows]
    first, *widths = (max(3, *map(len, column)) for column in zip(*lines, strict=True))
    lines.insert(1, ["-" * first, *("-" * (width - 1) + ":" for width in widths)])
    return "\n".join(
        "| " + " | ".join([label.ljust(first), *map(str.rjust, cells, widths)]) + " |"
        for label, *cells in lines
    )
