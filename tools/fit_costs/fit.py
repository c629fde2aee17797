#!/usr/bin/env python3
"""Fits the constants of jit/families/nvidia/cost/costs.hpp to timings.txt, and rewrites that header.

A fifth of the problems is held out of the fit, and only reported on. It needs NumPy and SciPy.
"""

import argparse
import ctypes
import hashlib
import json
import math
import os
import re
import subprocess
import tempfile
from pathlib import Path
from statistics import geometric_mean

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # the matrices are too small for more

import numpy as np
from scipy.optimize import least_squares

ROOT = Path(__file__).resolve().parents[2]
HEADER = Path("jit/families/nvidia/cost/costs.hpp")
TIMINGS = Path(__file__).with_name("timings.txt")
CONSTANT = re.compile(r"^constexpr double (\w+) =\s*([^;]+);", re.MULTILINE)
PARTS = 5
HELD_OUT = 0

# Predicts with the planner's own code, from constants that can be changed.
BRIDGE = """
#include "HEADER"
#include "jit/planner.hpp"
#include "jit/problem_text.hpp"
using namespace gemmjit;
using namespace gemmjit::nvidia::cost;
static const Target target = parse_target("h100");
static std::vector<std::pair<Problem, Plan>> rows;
extern "C" int add(const char* problem, const char* plan) {
  const auto& row = rows.emplace_back(parse_problem(problem), parse_plan(plan));
  return refusal(row.first, target, row.second).empty() ? int(rows.size()) - 1 : -1;
}
extern "C" void predict(const double* constants, int count, const int* row, double* us) {
  for (double* constant : {ADDRESSES}) *constant = *constants++;
  for (int i = 0; i < count; ++i) us[i] = estimate(rows[row[i]].first, target, rows[row[i]].second).us;
}
"""

Timings = dict[str, dict[str, float]]  # microseconds, by problem and plan


def add_timings(path: Path) -> None:
    """Where plans were also timed with a kernel between calls, that decides 3/4 of how they compare."""
    runs: dict[str, list[tuple[str, float, float]]] = {}
    for row in json.loads(path.read_text()):
        spills = row["local_bytes"] and not row["plan"].startswith(("bf16x3", "tf32"))  # for long sums
        if row["us"] and not spills and not row["beta"] and not row["plan"].startswith("portable"):
            problem = re.sub(r" (alpha|beta)=\S+", "", row["problem"])
            slowing = ((row["between_us"] or row["us"]) / row["us"]) ** 0.75
            runs.setdefault(problem, []).append((row["plan"], row["us"], slowing))
    with TIMINGS.open("a") as file:
        for problem, run in runs.items():
            usual = geometric_mean(slowing for _, _, slowing in run)
            file.writelines([f"{problem}\n", *(f" {us * slowing / usual:.4g} {plan}\n" for plan, us, slowing in run)])


def read_timings() -> Timings:
    """Joins the runs of each problem. Cards differ a little, so a run is scaled to agree on the plans seen before."""
    samples: dict[str, dict[str, list[float]]] = {}
    for problem, lines in re.findall(r"^([^# ].*)\n((?: .*\n)+)", TIMINGS.read_text(), re.MULTILINE):
        run = {plan: float(us) for us, plan in map(str.split, lines.splitlines())}
        seen = samples.setdefault(problem, {})
        scale = geometric_mean([geometric_mean(seen[plan]) / us for plan, us in run.items() if plan in seen] or [1])
        for plan, us in run.items():
            seen.setdefault(plan, []).append(us * scale)
    return {problem: {plan: geometric_mean(us) for plan, us in seen.items()} for problem, seen in samples.items()}


def part_of(problem: str) -> int:
    """Problems that differ only in types, transposes, batch or epilogue, or by exchanging m and n, share a part."""
    keys = dict(re.findall(r"\b([mnk])=(\d+)", problem))
    shorter, longer = sorted([int(keys["m"]), int(keys["n"])])
    return int.from_bytes(hashlib.sha256(f"{shorter} {longer} {keys['k']}".encode()).digest()[:8], "big") % PARTS


def build_model(header: str, folder: Path) -> ctypes.CDLL:
    (folder / HEADER).parent.mkdir(parents=True)
    (folder / HEADER).write_text(CONSTANT.sub(r"inline double \1 = \2;", header))
    addresses = ", ".join(f"&{name}" for name, _ in CONSTANT.findall(header))
    (folder / "bridge.cpp").write_text(BRIDGE.replace("HEADER", str(HEADER)).replace("ADDRESSES", addresses))
    sources = [path for path in (ROOT / "jit").rglob("*.cpp") if not {"compile", "render.cpp"} & {*path.parts}]
    options = ["-std=c++20", "-O1", "-shared", "-fPIC", "-fno-semantic-interposition", f"-I{folder}", f"-I{ROOT}"]
    subprocess.run(
        ["c++", *options, "-o", "model.so", "bridge.cpp", *map(str, sources), "-lfmt"], cwd=folder, check=True
    )
    return ctypes.CDLL(str(folder / "model.so"))


class Problems:
    """The timings of some parts, less the plans that are now refused. Times and constants are logarithms here."""

    def __init__(self, model: ctypes.CDLL, timings: Timings, parts: set[int]) -> None:
        usable = [
            (index, row, us)
            for index, (problem, plans) in enumerate(timings.items())
            if part_of(problem) in parts
            for plan, us in plans.items()
            if (row := model.add(problem.encode(), plan.encode())) >= 0
        ]
        indices, rows, times = zip(*usable, strict=True)
        self.model, self.rows, self.measured = model, np.array(rows, dtype=np.intc), np.log(times)
        _, self.starts, self.problem, self.plans = np.unique(
            indices, return_index=True, return_inverse=True, return_counts=True
        )
        self.behind = self.measured - self.least(self.measured)

    def least(self, values: np.ndarray) -> np.ndarray:
        return np.minimum.reduceat(values, self.starts)[self.problem]

    def mean(self, values: np.ndarray, shares: np.ndarray) -> np.ndarray:
        return np.bincount(self.problem, shares * values) / np.bincount(self.problem, shares)

    def predicted(self, constants: np.ndarray) -> np.ndarray:
        values, us = np.exp(constants), np.empty(len(self.rows))
        self.model.predict(values.ctypes, len(us), self.rows.ctypes, us.ctypes)
        return np.log(us)

    def loss(self, predicted: np.ndarray, sharpness: float) -> np.ndarray:
        """How far behind each problem's fastest plan the model's choice is, with near ties sharing the choice."""
        return self.mean(self.behind, np.exp(sharpness * (self.least(predicted) - predicted)))

    def residuals(self, constants: np.ndarray) -> np.ndarray:
        """A planner has to rank a problem's fastest plans. An error that they all share counts for less."""
        predicted = self.predicted(constants)
        error = predicted - self.measured
        near = 1 / (1 + (self.behind / 0.25) ** 2) + 0.03
        common = self.mean(error, near)
        own = error - common[self.problem]
        # A slow plan that looks fast matters as much as a fast one.
        looks_near = np.where(own < 0, 1 / (1 + (np.maximum(self.behind + own, 0) / 0.15) ** 2), 0)
        # A problem gains no weight from being timed on more than eight plans.
        ranking = own * np.sqrt(np.maximum(near, looks_near) * np.minimum(1, 8 / self.plans)[self.problem])
        return np.concatenate([ranking, 0.5 * common, 0.7 * np.sqrt(self.loss(predicted, 60) + 0.002)])

    def fit(self, start: np.ndarray) -> np.ndarray:
        def residuals(steps: np.ndarray) -> np.ndarray:
            return np.concatenate([self.residuals(start + steps), 0.05 * steps])

        return start + least_squares(residuals, 0 * start, loss="soft_l1", f_scale=0.08, ftol=1e-5, max_nfev=80).x

    def summary(self, constants: np.ndarray) -> str:
        predicted = self.predicted(constants)
        loss = self.loss(predicted, 1e7)[self.plans > 1]
        error = np.median(abs(predicted - self.measured))
        return (
            f"{len(loss)} problems with a choice: loss {math.expm1(loss.mean()):.2%}, over 10% on "
            f"{np.mean(loss > math.log(1.1)):.1%}, worst {math.expm1(loss.max()):.0%}; median error {error:.1%}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", nargs="*", type=Path, help="output of `gemmjit bench --json`, to add to timings.txt")
    parser.add_argument(
        "--cross-validate",
        action="store_true",
        help="judge a change to the model: test each training part on a fit to the others, and write no constants",
    )
    arguments = parser.parse_args()
    for path in arguments.results:
        add_timings(path)
    header, timings = (ROOT / HEADER).read_text(), read_timings()
    with tempfile.TemporaryDirectory() as folder:
        model = build_model(header, Path(folder))
    # From the nearest powers of two, so that little of an earlier fit carries over.
    start = np.log(2) * np.round(np.log2([float(value) for _, value in CONSTANT.findall(header)]))
    training = set(range(PARTS)) - {HELD_OUT}
    if arguments.cross_validate:
        for part in training:
            fitted = Problems(model, timings, training - {part}).fit(start)
            print(f"part {part}:", Problems(model, timings, {part}).summary(fitted))
        return
    values = [f"{float(f'{value:.3g}'):g}" for value in np.exp(Problems(model, timings, training).fit(start))]
    for name, parts in ("training", training), ("held out", {HELD_OUT}):
        print(f"{name}:", Problems(model, timings, parts).summary(np.log([float(value) for value in values])))
    new = iter(values)
    (ROOT / HEADER).write_text(CONSTANT.sub(lambda old: f"constexpr double {old[1]} = {next(new)};", header))


if __name__ == "__main__":
    main()
