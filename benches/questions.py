"""Times questions about recorded crashes over MCP, beside the same ones put to a fresh gdb.

Each PROGRAM takes an input as its argument, and INPUTS is a folder of its crashes. One crash of each
bug is asked about. Run it with target/python/bin/python, which `scripts/set-up test` makes.
It exits with 1 if the median is a second or more.
"""

import argparse
import asyncio
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mcp import Client, StdioServerParameters

GOAL_SECONDS = 1.0
GDB = ["-nx", "-batch", "-iex", "set debuginfod enabled off"]
GDB_SECONDS = 60
FIRST = "The first, which records the crash: `stack`"
# What gdb is told for the same answer.
IN_GDB = {
    FIRST: ["backtrace"],
    "`variables` at the crash": ["info args", "info locals"],
    "`stack` at the cause": ["monitor cause", "backtrace"],
    "`variables` at the cause": ["monitor cause", "info args", "info locals"],
}

Json = dict[str, Any]


@dataclass
class Results:
    ours: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    gdb: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    # A refusal is quick, and must not pass for an answer.
    refused: Counter[str] = field(default_factory=Counter)
    agreements: list[bool] = field(default_factory=list)


@dataclass
class Crash:
    client: Client
    id: str
    results: Results

    async def ask(self, label: str, tool: str, **arguments: str) -> Json:
        started = time.perf_counter()
        result = await self.client.call_tool(tool, {"id": self.id, **arguments})
        seconds = time.perf_counter() - started
        if result.is_error:
            self.results.refused[label] += 1
            print(f"{self.id}: {label}: {result.structured_content}", file=sys.stderr)
            return {}
        self.results.ours[label].append(seconds)
        return dict(result.structured_content)

    async def look_into(self) -> list[Json]:
        """Asks what an agent would, and gives the stack at the crash."""
        stack = await self.ask(FIRST, "stack")
        answers = []
        for at in ("crash", "cause"):
            if at == "cause":
                await self.ask("`stack` at the cause", "stack", at=at)
            for tool in ("variables", "where_from", "lines_before"):
                answers.append(await self.ask(f"`{tool}` at the {at}", tool, at=at))
        values = [it for answer in answers for it in answer.get("line_values", [])]
        if load := next((it for it in values if it["role"] == "loaded" and "expression" in it), None):
            for tool in ("evaluate", "last_write"):
                await self.ask(f"`{tool}` of a load", tool, at=load["at"], expression=load["expression"])
        return list(stack.get("frames", []))


def ask_gdb(rootward: str, crash: str, frames: list[Json], results: Results) -> None:
    for label, commands in IN_GDB.items():
        words = [word for command in commands for word in ("-ex", command)]
        started = time.perf_counter()
        command = ["timeout", str(GDB_SECONDS), rootward, "debug", crash, "--", *GDB, *words]
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
        if done.returncode != 0:
            print(f"{crash}: {label}: gdb is not timed: {done.stderr.strip()[-200:]}", file=sys.stderr)
            continue
        results.gdb[label].append(time.perf_counter() - started)
        if label == FIRST and frames:
            results.agreements.append(agrees(frames, done.stdout))
            if not results.agreements[-1]:
                print(f"{crash}: gdb has another stack:\n{done.stdout}{frames}", file=sys.stderr)


def agrees(frames: list[Json], backtrace: str) -> bool:
    """Whether gdb's backtrace has the lines of the program's own frames, in their order."""
    theirs = iter(re.findall(r"^#\d+ .* at (?:\S*/)?(\S+:\d+)$", backtrace, re.MULTILINE))
    own = [Path(it["place"]).name.split(":")[:2] for it in frames if not it.get("is_library")]
    return bool(own) and all(":".join(place) in theirs for place in own)


async def measure(args: argparse.Namespace, program: Path, inputs: Path, results: Results) -> None:
    rootward = str(args.rootward.resolve())
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["ROOTWARD_STORE"] = f"{scratch}/store"
        command = [rootward, "triage", "--engine", "native", "--json", str(inputs), "--", str(program), "@@"]
        bugs = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)["bugs"]
        words = ["mcp", "--folder", str(program.parent)]
        async with Client(
            StdioServerParameters(command=rootward, args=words, env=dict(os.environ))
        ) as client:
            await client.list_tools()
            for bug in bugs[: args.bugs]:
                print(f"Asking about {bug['id']}", file=sys.stderr)
                frames = await Crash(client, bug["id"], results).look_into()
                if not args.no_gdb:
                    ask_gdb(rootward, bug["id"], frames, results)


def row(label: str, times: list[float], refused: int, gdb: list[float]) -> str:
    def shown(seconds: list[float], share: float) -> str:
        return f"{1000 * sorted(seconds)[round(share * (len(seconds) - 1))]:.0f}" if seconds else ""

    cells = [label, len(times), refused, *(shown(times, it) for it in (0.5, 0.95, 1)), shown(gdb, 0.5)]
    return f"| {' | '.join(map(str, cells))} |"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rootward", type=Path)
    parser.add_argument("pairs", nargs="+", type=Path, metavar="PROGRAM INPUTS")
    parser.add_argument("--bugs", type=int, help="ask about only so many bugs of each program")
    parser.add_argument("--no-gdb", action="store_true", help="leave out the baseline")
    args = parser.parse_args()
    if len(args.pairs) % 2:
        parser.error("each PROGRAM needs its INPUTS")
    results = Results()
    for program, inputs in zip(args.pairs[::2], args.pairs[1::2], strict=True):
        asyncio.run(measure(args, program.resolve(), inputs, results))
    every = [it for times in results.ours.values() for it in times]
    if not every:
        sys.exit("no question was answered")
    print("| Question | Answered | Refused | Median, ms | 95th percentile, ms | Slowest, ms ", end="")
    print("| Fresh `rootward debug`, median, ms |\n|---|---|---|---|---|---|---|")
    for label in {**results.ours, **results.refused}:
        print(row(label, results.ours[label], results.refused[label], results.gdb[label]))
    print(row("All", every, results.refused.total(), []))
    if results.agreements:
        print(f"\nThe stack is gdb's for {sum(results.agreements)} of {len(results.agreements)} crashes.")
    return int(statistics.median(every) >= GOAL_SECONDS)


if __name__ == "__main__":
    sys.exit(main())
