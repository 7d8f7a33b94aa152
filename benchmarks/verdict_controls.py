"""Verdicts on networks whose truth follows from how they are built, screened with the real probes.

python -m benchmarks.verdict_controls [--models 20] [--seed 1000]

A network that averages per-frame logits must have no `motion` class, and one with random weights no flagged class.
"""

import argparse
from collections import Counter
from functools import partial

from testbed.control_networks import PLAIN_CONTRAST, frame_average_verdicts, random_weight_verdicts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--models", type=int, default=20, help="of each kind and size")
    parser.add_argument("--seed", type=int, default=1000)
    options = parser.parse_args()
    seeds = range(options.seed, options.seed + options.models)
    judges = {
        "frame average, plain looks": partial(frame_average_verdicts, contrast=PLAIN_CONTRAST),
        "frame average, faint looks": frame_average_verdicts,
        "random weights": random_weight_verdicts,
    }
    for name, judge in judges.items():
        for classes in (6, 24):
            counts = Counter(verdict for seed in seeds for verdict in judge(classes, seed))
            print(f"{name}, {options.models} models of {classes} classes: {dict(counts.most_common())}", flush=True)


if __name__ == "__main__":
    main()
