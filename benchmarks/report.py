"""Rows of figures as a Markdown table and as a chart. A column's name ends in its unit."""

import statistics

SPEED_UP = "(x)"
COLOURS = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9"]


def columns(rows):
    return list(dict.fromkeys(c for row in rows.values() for c in row if row[c] is not None))


def figures(rows, column):
    return {item: row[column] for item, row in rows.items() if isinstance(row.get(column), float)}


def cell(value):
    if isinstance(value, float):
        return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
    return (value or "").replace("|", "\\|")


def summary(rows, column):
    """A count of flags; or, if every row has one, the mean of ratios or the median first call."""
    if column.startswith("below"):
        return f"**{sum(bool(row.get(column)) for row in rows.values())}** flagged"
    values = figures(rows, column).values()
    if len(values) == len(rows) and column.endswith((SPEED_UP, "(ratio)")):
        return f"**{cell(statistics.geometric_mean(values))}** geometric mean"
    if len(values) == len(rows) and column.endswith("(s)"):
        return f"**{cell(statistics.median(values))}** median"
    return ""


def table(title, rows):
    names = columns(rows)
    lines = [["", *names], ["---", *["---:"] * len(names)]]
    lines += [[f"`{item}`", *(cell(row.get(c)) for c in names)] for item, row in rows.items()]
    measured = {item: row for item, row in rows.items() if "error" not in row}
    if measured and any(last := [summary(measured, c) for c in names]):
        lines.append([f"{len(measured)} items", *last])
    return f"## {title}\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines)


def chart(results, path):
    """One panel of bars for each table that has speed-ups, on a logarithmic axis from 1."""
    from matplotlib.figure import Figure

    panels = {t: [c for c in columns(rows) if c.endswith(SPEED_UP)] for t, rows in results.items()}
    panels = {title: series for title, series in panels.items() if series}
    if not panels:
        return
    figure = Figure(figsize=(13, 4 * len(panels)), layout="constrained")
    for (axes,), (title, series) in zip(
        figure.subplots(len(panels), squeeze=False), panels.items()
    ):
        items, width = list(results[title]), 0.84 / len(series)
        for k, column in enumerate(series):
            ratios = figures(results[title], column)
            places = [items.index(item) + (k + 0.5) * width - 0.42 for item in ratios]
            heights = [ratio - 1 for ratio in ratios.values()]
            label = column.removesuffix(SPEED_UP)
            axes.bar(places, heights, width, bottom=1, color=COLOURS[k], label=label, zorder=2)
        axes.set(title=title, yscale="log", ylabel="times as fast as NumPy")
        axes.set_xticks(range(len(items)), items, rotation=30, ha="right")
        axes.yaxis.set_major_formatter("{x:g}x")
        axes.yaxis.set_minor_formatter("")
        axes.set_xlim(-0.5, len(items) - 0.5)
        axes.set_ylim(top=max(10, axes.get_ylim()[1]))
        axes.axhline(1, color="black", linewidth=0.8)
        axes.grid(axis="y", color="0.9")
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    figure.savefig(path, dpi=100)
