"""Draws the percentiles of the step and of the first mask, beside llguidance's."""

from pathlib import Path

from matplotlib.figure import Figure as Picture

from .common import Figure


def draw(figures: list[Figure], path: Path) -> None:
    picture = Picture(figsize=(9, 3.4), layout="constrained")
    for axes, title in zip(picture.subplots(1, 2), ("Step", "First mask"), strict=True):
        points = [figure for figure in figures if figure.measure.startswith(f"plot: {title},")]
        percentiles = [figure.measure.rpartition(" p")[2] for figure in points]
        axes.plot(percentiles, [figure.theirs for figure in points], "s--", color="0.45", label=points[0].peer)
        axes.plot(percentiles, [figure.ours for figure in points], "o-", color="tab:blue", label="llamacpp-ext")
        axes.set(title=title, xlabel="percentile", ylabel="microseconds", yscale="log")
        axes.grid(alpha=0.3)
        axes.legend()
    picture.savefig(path, dpi=110)
