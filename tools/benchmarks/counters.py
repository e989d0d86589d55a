"""`kiln profile`'s figures beside Nsight Compute's, for the same kernels."""

import csv
import shutil
import statistics
import subprocess

from ballast import ballast
from markdown import table
from program import Json, Kiln
from targets import at_most

# How many rounds each subject gets. The shortest kernel's stalls rest on a few trips to memory, whose length depends
# on the physical address. Left alone, each tool would get pages of its own, and the same ones in every round.
SUBJECTS = {
    "gp_posterior --variant fused": 5,
    "gp_posterior --variant fused -DB=2048": 5,
    "pose_transform": 20,
    "pose_transform -DN=1048576": 5,
}
# Kiln gives a median of its readings, so a round takes one of Nsight Compute's too.
NSIGHT_READINGS = 3
STALL = "smsp__average_warps_issue_stalled_{}_per_issue_active.ratio"
STALLS = [
    "barrier",
    "branch_resolving",
    "dispatch_stall",
    "drain",
    "gmma",
    "imc_miss",
    "lg_throttle",
    "long_scoreboard",
    "math_pipe_throttle",
    "membar",
    "mio_throttle",
    "misc",
    "no_instruction",
    "not_selected",
    "short_scoreboard",
    "sleeping",
    "tex_throttle",
    "wait",
]

# Each figure's field in Kiln's JSON, its metric, and the factor between their units.
FIGURES = {
    "Duration, us": ("duration_us", "gpu__time_duration.sum", 1e-3),
    "Registers": ("registers", "launch__registers_per_thread", 1),
    "Occupancy at most, %": ("most_occupancy", "sm__maximum_warps_per_active_cycle_pct", 1),
    "Achieved occupancy, %": ("occupancy_percent", "sm__warps_active.avg.pct_of_peak_sustained_active", 1),
    "Compute, %": ("compute_percent", "sm__throughput.avg.pct_of_peak_sustained_elapsed", 1),
    "DRAM, GB/s": ("dram_gb_per_s", "dram__bytes.sum.per_second", 1e-9),
    "DRAM reads, MB": ("dram_read_mb", "dram__bytes_read.sum", 1e-6),
    "L1 hits, %": ("l1_hit_percent", "l1tex__t_sector_hit_rate.pct", 1),
    "L2 hits, %": ("l2_hit_percent", "lts__t_sector_hit_rate.pct", 1),
    "Sectors a load": (
        "load_sectors_per_request",
        "l1tex__average_t_sectors_per_request_pipe_lsu_mem_global_op_ld.ratio",
        1,
    ),
}


def nsight(kiln: Kiln, words: list[str]) -> dict[str, float]:
    metrics = [metric for _, metric, _ in FIGURES.values()] + [STALL.format(reason) for reason in STALLS]
    options = ["--csv", "--page", "raw", "--print-units", "base", "--clock-control", "none"]
    command = ["ncu", *options, "--kernel-name", words[0], "--metrics", ",".join(metrics), str(kiln.path), "run"]
    # Not timed, because `profile` counts plain launches.
    rows = []
    for _reading in range(NSIGHT_READINGS):
        lines = subprocess.run([*command, *words, "--no-time"], capture_output=True, text=True, check=True).stdout
        _units, row, *_ = csv.DictReader(line for line in lines.splitlines() if line.startswith('"'))
        rows.append(row)
    return {metric: statistics.median(float(row[metric].replace(",", "")) for row in rows) for metric in metrics}


def own_figures(kiln: Kiln, words: list[str]) -> dict[str, float]:
    profile: Json = kiln("profile", *words, "--sample-time", 0.02)["profile"]
    if "why_no_counters" in profile:
        raise SystemExit(f"no counters: {profile['why_no_counters']}")
    step = profile["steps"][0]
    own = step | step["counters"] | {"most_occupancy": step["occupancy_percent"]}
    own["dram_read_mb"] = (own["dram_bytes"] - own["dram_written_bytes"]) / 1e6
    stalls = dict.fromkeys(STALLS, 0.0) | {stall["reason"]: stall["percent"] for stall in own["stalls"]}
    return {name: own[field] for name, (field, _, _) in FIGURES.items()} | stalls


def their_figures(kiln: Kiln, words: list[str]) -> dict[str, float]:
    values = nsight(kiln, words)
    waiting = sum(values[STALL.format(reason)] for reason in STALLS)
    stalls = {reason: 100 * values[STALL.format(reason)] / waiting for reason in STALLS}
    return {name: values[metric] * factor for name, (_, metric, factor) in FIGURES.items()} | stalls


def column(kiln: Kiln, subject: str) -> list[str]:
    words = [*subject.split(), "--no-tuning", "--no-check", "--seed", "1"]
    runs = []
    with ballast() as take_page:
        for _round in range(SUBJECTS[subject]):
            take_page()
            runs.append((own_figures(kiln, words), their_figures(kiln, words)))

    def cell(name: str) -> str:
        # A mean, because lines lie either near or far, and a median would jump between the two.
        own, theirs = (statistics.mean(run[side][name] for run in runs) for side in (0, 1))
        at_most(f"the difference from Nsight Compute in '{name}' of {subject}", abs(own - theirs), 0.1 * theirs)
        return f"{own:.4g} / {theirs:.4g}"

    top = max(STALLS, key=lambda reason: statistics.mean(own[reason] for own, _ in runs))
    spreads = [sorted(run[side][top] for run in runs) for side in (0, 1)]
    return [*map(cell, FIGURES), f"{top}: {cell(top)}", " / ".join(f"{s[0]:.0f} to {s[-1]:.0f}" for s in spreads)]


def counters(kiln: Kiln) -> str:
    if shutil.which("ncu") is None:
        raise SystemExit("the table of counters needs Nsight Compute's ncu on the PATH")
    columns = [column(kiln, subject) for subject in SUBJECTS]
    header = ["Kiln / Nsight Compute", *(f"`{subject}`" for subject in SUBJECTS)]
    return table(header, zip([*FIGURES, "Top stall, %", "Its range over the repetitions"], *columns, strict=True))
