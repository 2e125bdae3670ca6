"""Times Rootward and CASR on a fuzzer's crashes of an ASan build, and scores each one's groups.

PROGRAM takes an input as its argument. LABELS has a line for each crash: its path, a tab, and its bugs
with commas between them. Only crashes of exactly one bug are scored.
casr-san and casr-cluster must be on PATH.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

Groups = list[set[str]]
JOBS = 2
ASAN_OPTIONS = "detect_leaks=0:allocator_may_return_null=1"


def by_rootward(args: argparse.Namespace, work: Path, flags: list[str]) -> Groups:
    command = [args.rootward, "triage", "--json", "--store", work / "store", f"--jobs={JOBS}", *flags]
    done = subprocess.run([*command, args.crashes, "--", args.program, "@@"], capture_output=True, check=True)
    return [
        {Path(crash["input"]).name for crash in bug["crashes"]} for bug in json.loads(done.stdout)["bugs"]
    ]


def by_casr(args: argparse.Namespace, work: Path) -> Groups:
    reports, clusters = work / "reports", work / "clusters"
    reports.mkdir()
    env = os.environ | {"ASAN_OPTIONS": ASAN_OPTIONS}

    def report(path: Path) -> None:
        command = ["casr-san", "-t", "30", "-o", f"{reports / path.name}.casrep", "--", args.program, path]
        subprocess.run(command, capture_output=True, check=False, cwd=work, env=env)

    with ThreadPoolExecutor(JOBS) as pool:
        list(pool.map(report, sorted(args.crashes.iterdir())))
    subprocess.run(
        ["casr-cluster", "-j", str(JOBS), "-c", reports, clusters], capture_output=True, check=True
    )
    return [{path.stem for path in folder.glob("*.casrep")} for folder in clusters.iterdir()]


def read_labels(path: Path) -> Groups:
    bugs: defaultdict[str, set[str]] = defaultdict(set)
    for line in path.read_text().splitlines():
        crash, label = line.split("\t")
        if "," not in label:
            bugs[label].add(Path(crash).name)
    return list(bugs.values())


def f_measure(bugs: Groups, groups: Groups) -> float:
    """The mean over bugs of the F1 of the group that matches each best."""
    scored = set().union(*bugs)
    groups = [group & scored for group in groups]
    return sum(max(2 * len(bug & group) / (len(bug) + len(group)) for group in groups) for bug in bugs) / len(
        bugs
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("rootward", "program", "crashes", "labels"):
        parser.add_argument(name, type=lambda path: Path(path).resolve())
    parser.add_argument("--tools", default="rootward,casr", help="any of rootward, whole and casr")
    args = parser.parse_args()
    tools: dict[str, Callable[[Path], Groups]] = {
        "rootward": lambda work: by_rootward(args, work, []),
        "whole": lambda work: by_rootward(args, work, ["--whole"]),
        "casr": lambda work: by_casr(args, work),
    }
    bugs = read_labels(args.labels)
    print(
        f"{len(list(args.crashes.iterdir()))} crashes; {sum(map(len, bugs))} are scored, of {len(bugs)} bugs"
    )
    for tool in args.tools.split(","):
        with tempfile.TemporaryDirectory() as work:
            started = time.monotonic()
            groups = tools[tool](Path(work))
            seconds = time.monotonic() - started
        print(f"{tool}: {seconds:.1f} s, {len(groups)} groups, f {f_measure(bugs, groups):.3f}", flush=True)


if __name__ == "__main__":
    main()
