import random
import runpy

from tests.support.data import ROOT


def test_seeds_and_their_mutations_find_no_fault():
    target = runpy.run_path(str(ROOT / "scripts" / "fuzz" / "regex_target.py"))
    rng = random.Random(1)
    for seed in target["SEEDS"]:
        target["run_one"](seed)
        for _ in range(15):
            at = rng.randrange(len(seed))
            target["run_one"](seed[:at] + bytes(rng.choices(seed, k=rng.randrange(3))) + seed[at + 1 :])
