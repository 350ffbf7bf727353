"""Runs each benchmark several times, each time in a new process, and prints the medians as a Markdown table."""

import argparse
import importlib
import json
import os
import statistics
import subprocess
import sys
from pathlib import Path

from .common import Figure

BENCHMARKS = {
    "llguidance": "steps.beside_llguidance",
    "slow-starters": "steps.beside_slow_starters",
    "cold-caches": "steps.with_cold_caches",
    "ample-budget": "budget.ample",
    "tight-budget": "budget.tight",
    "vocabulary": "hosts.vocabulary_setup",
    "sampler": "hosts.sampler_chain",
    "apply": "hosts.applying_masks",
    "forced": "forced.agreement",
    "generate": "forced.generation",
    "families": "families.beside_llguidance",
    "lark": "lark.beside_llguidance",
    "serve": "serve.beside_generate",
    "plugin": "plugin.beside_stock",
    "neighbours": "neighbours.cached_step",
    "growth": "families.growth",
    "any-order": "memory.any_order",
    "picks": "memory.picks",
    "choices": "choices.scaling",
    "mood": "choices.mood",
    "answers": "throughput.whole_answers",
    "free-form": "throughput.free_form",
    "long-list": "throughput.memory",
}
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "RAYON_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")


def run_here(name: str, every: int) -> None:
    module, function = BENCHMARKS[name].split(".")
    figures = list(getattr(importlib.import_module(f".{module}", __package__), function)(every))
    print(json.dumps(figures))


def run_apart(name: str, every: int) -> list[Figure]:
    command = [sys.executable, "-m", __package__, name, "--every", str(every), "--here"]
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE, env=os.environ | ONE_THREAD).stdout
    return [Figure(*fields) for fields in json.loads(output.splitlines()[-1])]


def ratio(figure: Figure) -> float:
    return figure.ours / figure.theirs if figure.theirs else 0.0


def median_run(runs: tuple[Figure, ...]) -> Figure:
    """The run with the median ratio, so that both of its figures come from one process."""
    middle = statistics.median_low(map(ratio, runs))
    return next(figure for figure in runs if ratio(figure) == middle)


def table_row(figure: Figure) -> str:
    ours, theirs = (f"{value:,.0f}" if value >= 100 else f"{value:.3g}" for value in (figure.ours, figure.theirs))
    target = (
        "" if figure.target is None else f"{figure.target:g}" + (" (missed)" if ratio(figure) > figure.target else "")
    )
    shown = f"{ratio(figure):.{2 if ratio(figure) < 1 else 3}g}" if figure.theirs else ""
    cells = [figure.measure, f"{ours} {figure.unit}", figure.peer, f"{theirs} {figure.unit}", shown, target]
    return "| " + " | ".join(cell.strip() for cell in cells) + " |"


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/benchmark", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(BENCHMARKS)} (default: all)")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--every", type=int, default=1, metavar="N", help="take every Nth schema of each sample")
    parser.add_argument("--plot", type=Path, metavar="FILE", help="draw the llguidance benchmark")
    parser.add_argument("--here", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(BENCHMARKS):
        parser.error(f"no benchmark is named {', '.join(sorted(unknown))}")
    if arguments.here:
        return run_here(arguments.names[0], arguments.every)

    print("| Measure | Ours | Beside | Theirs | Ratio | Target |\n|---|--:|---|--:|--:|--:|")
    plotted = []
    for name in arguments.names or BENCHMARKS:
        runs = [run_apart(name, arguments.every) for _ in range(arguments.runs)]
        for figure in map(median_run, zip(*runs, strict=True)):
            if figure.measure.startswith("plot: "):
                plotted.append(figure)
            else:
                print(table_row(figure), flush=True)
    if arguments.plot and plotted:
        from .plot import draw

        draw(plotted, arguments.plot)


main()
