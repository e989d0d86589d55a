"""Targets are for whoever runs the benchmarks. A miss goes to standard error, and never into a table."""

import sys


def at_most(what: str, value: float, target: float) -> None:
    if value > target:
        print(f"missed target: {what} is {value:.4g}, and should be at most {target:.4g}", file=sys.stderr)


def at_least(what: str, value: float, target: float) -> None:
    if value < target:
        print(f"missed target: {what} is {value:.4g}, and should be at least {target:.4g}", file=sys.stderr)
