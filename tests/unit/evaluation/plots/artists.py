"""Reading the plotted data back from a figure's artists."""


def get_line_points(ax):
    """Return the [x, y] points of each labelled line in `ax`, by label."""
    return {line.get_label(): line.get_xydata().tolist() for line in ax.lines}


def get_errorbar_points(ax):
    """Return the [x, y] points of each error bar plot in `ax`, by label."""
    return {bars.get_label(): bars.lines[0].get_xydata().tolist() for bars in ax.containers}
