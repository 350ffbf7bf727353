"""Generates under a new schema each time, and fails if the process still grows in the second half of the run.

python -m scripts.check_memory [--generations 100000]
"""

import argparse
import random
import resource
import sys

import llamacpp_ext as lx
from llamacpp_ext._native_core import lib
from tests.support.grammars import crossing_vocabulary
from tests.support.masks import random_text

TOLERATED_GROWTH = 1.05


def schema(number: int) -> dict[str, object]:
    properties = {
        f"n{number}": {"type": "integer", "minimum": number, "maximum": 2 * number + 7},
        "s": {"type": "string", "pattern": f"^{number}[ab]+$", "maxLength": 10 + number % 50},
        "e": {"enum": [number, f"e{number}"]},
    }
    return {"type": "object", "properties": properties, "required": ["s"]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--generations", type=int, default=100_000)
    parser.add_argument("--cache-megabytes", type=int, help="a smaller cache fills sooner")
    arguments = parser.parse_args()
    rng = random.Random(0)
    vocabulary = crossing_vocabulary(rng)
    if arguments.cache_megabytes:
        lib.lx_vocabulary_set_cache_limit(vocabulary._pointer, arguments.cache_megabytes << 20)
    peaks = []
    for number in range(1, arguments.generations + 1):
        constraint = lx.json_schema(schema(number))
        constraint.parse(random_text(constraint, vocabulary, rng, spare_tokens=8))
        if number % (arguments.generations // 10) == 0:
            peaks.append(
                resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
            )
            print(f"{number} generations: {peaks[-1]:.0f} MB at the peak", flush=True)
    sys.exit(peaks[-1] > TOLERATED_GROWTH * peaks[len(peaks) // 2 - 1])


if __name__ == "__main__":
    main()
