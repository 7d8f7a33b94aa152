"""How often the 95% intervals hold the true reliance, when clips come in groups that resemble each other.

python -m benchmarks.verdict_coverage [--runs 30] [--seed 1000]

The truth is the same statistic on 480 groups a class. Seeds under 1000 were used for tuning.
"""

import argparse

from testbed.grouped_scores import SCENARIOS, simulate


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=int, default=30, help="for each scenario")
    parser.add_argument("--seed", type=int, default=1000)
    options = parser.parse_args()
    print("| Clips of a class | Intervals | Covered | Mean width | Flagged, truth <= 0.5 | Flagged, truth >= 0.9 |")
    print("|---|---|---|---|---|---|")
    for number, scenario in enumerate(SCENARIOS):
        rows = simulate(scenario, options.runs, options.seed + number)
        width = (rows["reliance_high"] - rows["reliance_low"]).mean()
        flags = [rows.loc[which, "suspected_shortcut"] for which in (rows["truth"] <= 0.5, rows["truth"] >= 0.9)]
        counts = " | ".join(f"{flagged.sum()} of {len(flagged)}" for flagged in flags)
        print(f"| {scenario.name} | {len(rows)} | {rows['covered'].mean():.1%} | {width:.2f} | {counts} |", flush=True)


if __name__ == "__main__":
    main()
