"""Targets are for whoever runs the benchmarks. A miss goes to standard error, and never into a table."""

import sys

from program import Json, label, median

# On an H100, by problem and dtype, and then by case.
MOST_MICROSECONDS: dict[tuple[str, str], dict[str, float]] = {
    ("gp_posterior", "f32"): {
        "small": 12.5,
        "odd": 25,
        "many_tiny": 13,
        "many": 105,
        "wide": 38,
        "medium": 170,
        "large": 560,
        "huge": 3000,
        "largest": 14000,
    },
    ("gp_posterior", "f64"): {"many": 300, "medium": 430, "large": 1200, "huge": 6500},
    ("cholesky", "f32"): {"odd": 32, "medium": 500, "large": 1300, "huge": 2800},
    ("softmax", "f32"): {"vocabulary": 155, "few": 22},
    ("softmax", "bf16"): {"long": 790},
}
# Over the baseline, by problem and case. Any other must reach 1.
LEAST_SPEEDUP: dict[str, dict[str, float]] = {
    "matmul": {"large": 1.7},
    "linear": {"bf16": 0.97, "f16": 0.97, "fp8": 0.95, "odd": 2},
}


def at_most(what: str, value: float, target: float) -> None:
    if value > target:
        print(f"missed target: {what} is {value:.4g}, and should be at most {target:.4g}", file=sys.stderr)


def at_least(what: str, value: float, target: float) -> None:
    if value < target:
        print(f"missed target: {what} is {value:.4g}, and should be at least {target:.4g}", file=sys.stderr)


def check_targets(run: Json, baseline_us: float) -> None:
    if most := MOST_MICROSECONDS.get((run["spec"], run["dtype"]), {}).get(run["case"]):
        at_most(f"the time of {label(run)}, in us,", median(run), most)
    least = LEAST_SPEEDUP.get(run["spec"], {}).get(run["case"], 1)
    at_least(f"the speed-up of {label(run)}", baseline_us / median(run), least)
