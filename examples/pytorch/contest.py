"""Times gemmjit beside a peer: in CUDA graphs, taking turns, over operands that rotate past the L2 cache."""

import argparse
import math
import re
import statistics
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

import torch

import gemmjit

ROTATED_BYTES = 150 << 20
ROUNDS, LEAST_CALLS = 8, 8

Step = Callable[[int], Any]  # takes the number of a set of operands


@dataclass
class Contest:
    sets: int
    ours: Step
    peer: Step
    parts: dict[str, Step] = field(default_factory=dict)  # timed too, and compared with nothing
    is_long: bool = False  # so that one call of each set is enough for a graph


@dataclass
class Row:
    kind: str  # each has its own mean
    name: str
    lines: list[str]  # the problems that it will run
    prepare: Callable[[], Contest]


def sets_for(bytes_read: float) -> int:
    return max(2, math.ceil(ROTATED_BYTES / bytes_read))


def normal(*shape: int, std: float = 1) -> Any:
    return torch.empty(shape, device="cuda", dtype=torch.bfloat16).normal_(std=std)


def measure(contest: Contest) -> tuple[dict[str, float], float]:
    """The microseconds of each step, and the relative difference between gemmjit's result and the peer's."""
    ours, theirs = contest.ours(0).float(), contest.peer(0).float()
    difference = (ours.sub_(theirs).norm() / theirs.norm()).item()
    del ours, theirs
    calls = contest.sets * (1 if contest.is_long else math.ceil(LEAST_CALLS / contest.sets))
    times = time_steps({"gemmjit": contest.ours, "peer": contest.peer}, contest.sets, calls)
    if contest.parts:  # apart, since a light step leaves power to the next
        times |= time_steps(contest.parts, contest.sets, calls)
    return times, difference


def time_steps(steps: dict[str, Step], sets: int, calls: int) -> dict[str, float]:
    """Every other round runs backwards. Each is scaled to the median round's level, since the card's clock moves."""
    graphs = {}
    for name, step in steps.items():
        step(0)
        graphs[name] = graph = torch.cuda.CUDAGraph()
        graph.capture_begin(capture_error_mode="thread_local")  # torch.cuda.graph would collect garbage each time
        try:
            for call in range(calls):
                step(call % sets)
        finally:
            graph.capture_end()
    start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)

    def microseconds(graph: Any) -> float:
        graph.replay()  # behind which the host gets ahead
        start.record()
        graph.replay()
        end.record()
        end.synchronize()
        return float(start.elapsed_time(end) * 1e3 / calls)

    rounds = [{name: microseconds(graphs[name]) for name in list(graphs)[:: (-1) ** i]} for i in range(ROUNDS)]
    levels = [statistics.geometric_mean(each.values()) for each in rounds]
    usual = statistics.median(levels)
    return {
        name: usual * statistics.median(each[name] / level for each, level in zip(rounds, levels, strict=True))
        for name in graphs
    }


def run(rows: Sequence[Row]) -> None:
    ratios = defaultdict(list)
    print(f"{'':<52}{'gemmjit us':>11}{'peer us':>11}{'peer/ours':>10}{'difference':>11}")
    for row in rows:
        print(f"{row.kind + ' ' + row.name:<52}", end="", flush=True)
        torch.manual_seed(0)
        try:
            times, difference = measure(row.prepare())
        except Exception as error:
            print(f" failed: {type(error).__name__} {str(error)[:400]}", flush=True)
            continue
        finally:
            if torch.cuda.memory_reserved() > torch.cuda.get_device_properties(0).total_memory / 2:
                torch.cuda.empty_cache()
        ours, peer = times.pop("gemmjit"), times.pop("peer")
        ratios[row.kind].append(peer / ours)
        parts = [f"{name} {us:.1f}" for name, us in times.items()]
        print(f"{ours:11.1f}{peer:11.1f}{peer / ours:10.2f}{difference:11.1e} ", *parts, flush=True)
    for kind, each in ratios.items():
        print(
            f"{kind}: geometric mean {statistics.geometric_mean(each):.3f}, worst {min(each):.3f}, of {len(each)} rows"
        )


def main(description: str | None, every_row: Sequence[Row], compile_peers: Callable[[], None] = lambda: None) -> None:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", default="", metavar="REGEX", help="only the rows whose titles it is found in")
    parser.add_argument("--lines", action="store_true", help="only print the problems, for `gemmjit warm`")
    options = parser.parse_args()
    rows = [row for row in every_row if re.search(options.rows, f"{row.kind} {row.name}")]
    lines = list(dict.fromkeys(line for row in rows for line in row.lines))
    if not rows:
        parser.error("no row has such a title")
    if options.lines:
        print(*lines, sep="\n")
        return
    start = time.monotonic()
    with ThreadPoolExecutor(1) as thread:
        warming = thread.submit(gemmjit.warm, *lines)
        compile_peers()
    # The rows that it has left out will fail by themselves.
    print(warming.exception() or warming.result(), f"after {time.monotonic() - start:.1f} s", flush=True)
    with torch.cuda.stream(torch.cuda.Stream()):
        run(rows)
    print(f"{time.monotonic() - start:.1f} s in all, with {gemmjit.counters()['compiles']} compiles among the rows")
