"""Times the way from a file to a decision: `python -m bench.decisions [PART ...]`."""

import csv
import functools
import io
import os
import re
import tempfile
from pathlib import Path

import numpy as np

import mojax
from bench.measure import alone, run_parts, timed
from tests import datasets

DATA = Path(os.environ.get("MOJAX_DATA", "MOJAX_DATA is not set"))


def _repeated(path, times):
    """Returns the text of a model with `times` separate copies of the file's."""
    words = path.read_text().split()
    is_uai = path.suffix == ".uai"
    count, at = int(words[1]), 2 if is_uai else 5
    sizes, at = words[at : at + count], at + count
    num_factors, at, items = int(words[at if is_uai else 3]), at + is_uai, []
    for _ in range(num_factors):
        end = at + 1 + int(words[at])
        after = end if is_uai else end + 2 + int(words[end + 1]) * (end - at)
        items.append((list(map(int, words[at + 1 : end])), words[end:after]))
        at = after
    lines = [
        " ".join(map(str, [len(scope), *(x + k * count for x in scope), *rest]))
        for k in range(times)
        for scope, rest in items
    ]
    head = [
        words[0],
        count * times,
        *([] if is_uai else [words[2], len(lines), int(words[4]) * times]),
    ]
    return "\n".join(
        map(
            str,
            [
                " ".join(map(str, head)),
                " ".join(sizes * times),
                *[len(lines)] * is_uai,
                *lines,
                *words[at:] * times,
            ],
        )
    )


def _read_both(path):
    """In a process of its own, since toulbar2 remembers the last format."""
    import pytoulbar2

    ours = min(timed(mojax.read, path)[0] for _ in range(3))
    return ours, min(timed(pytoulbar2.CFN().Read, str(path))[0] for _ in range(3))


def reading():
    print("file: mojax.read, pytoulbar2's Read, ratio")
    for name in "uai/grid40x40.f2.uai", "uai/ObjectDetection_74.uai", "wcsp/cap131.wcsp":
        for times in 1, 10, 100:
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder, Path(name).name)
                path.write_text(_repeated(DATA / name, times))
                (ours, theirs), _ = alone(_read_both, path)
                size = path.stat().st_size / 1e6
            print(
                f"  {name} x {times}, {size:.2f} MB: {ours:.3f} s, {theirs:.3f} s;",
                f"{ours / theirs:.2f}",
            )


def _solve(path):
    return timed(lambda: mojax.coverage_set(mojax.read(path), time_limit=60))


def models():
    """Each in a new process, with a limit of 60 s."""
    for folder in DATA / "uai", DATA / "wcsp":
        with (folder / "MANIFEST.tsv").open() as stream:
            rows = [row for row in csv.DictReader(stream, delimiter="\t") if row["variables"]]
        for row in rows:
            (seconds, ccs), peak = alone(_solve, folder / row["file"])
            text = row["known_answer"]
            known = float((re.search(r"(\S+) without", text) or re.search(r"= (\S+)", text))[1])
            known, digits = (known * np.log(10), 0.12) if text.startswith("best") else (known, 1e-3)
            lower, upper = ccs.value([1]), ccs.upper([1])
            assert lower - digits <= known * ccs.objectives.signs[0] <= upper + digits or (
                text.startswith("best") and known < lower
            )
            print(
                f"{row['file']:24}{type(ccs.solver).__name__:20}{seconds:5.1f} s {peak:.2f} GiB "
                f"{ccs.status:11}{lower:.4f} to {upper:.4f}; known {known:.4f}"
            )


def _max_cut_front(seed):
    graph = datasets.max_cut(DATA / "qamoo/42q_3o", scale=10000)
    if seed is not None:
        pairs = np.unique(graph.structure.scopes[0], axis=0)
        weights = np.rint(10000 * np.random.default_rng(seed).normal(size=len(pairs)))
        fourth = weights[:, None, None, None] * (1 - np.eye(2))[..., None] * [0, 0, 0, 1]
        others = np.pad(graph.tables[0], [(0, 0)] * 3 + [(0, 1)])
        graph = mojax.from_factors([2] * 42, [(graph.structure.scopes[0], others), (pairs, fourth)])
    seconds, front = timed(mojax.pareto_front, graph)
    return f"{front.payoffs.shape[1]} objectives: {len(front):,} vectors in {seconds:.2f} s"


def fronts():
    for seed in None, 0, 1, 2:
        line, peak = alone(_max_cut_front, seed)
        print(f"Max-cut front, {line}; peak memory {peak:.2f} GiB")


def choosing():
    from matplotlib.figure import Figure

    graph = mojax.random_graph(1, 150)
    ccs, folder = mojax.coverage_set(graph), tempfile.TemporaryDirectory()
    path, limits = Path(folder.name, "ccs"), {1: np.median(ccs.payoffs[:, 1])}

    def draw(function, subject):
        figure = Figure(layout="constrained")
        function(subject, ax=figure.add_subplot())
        figure.savefig(io.BytesIO())

    work = {
        "choose": lambda x: x.choose([1, 2, 3]),
        "choose under a limit": lambda x: x.choose([1, 0, 0], limits=limits),
        "mix": lambda x: x.mix([1, 0, 0], limits=limits),
        "regions": lambda x: x.regions(),
        "restrict": lambda x: x.restrict("objective_0 >= 2 objective_1"),
        **{
            f"reduce({k})": functools.partial(mojax.PayoffSet.reduce, count=k) for k in (2, 10, 100)
        },
        "next_pair and prefer": lambda x: x.prefer(*x.next_pair()),
        "hypervolume": lambda x: x.hypervolume([0, 0, 0]),
        "expected_utility": lambda x: x.expected_utility(),
        "max_utility_loss": lambda x: x.max_utility_loss(ccs),
        "to_csv": lambda x: x.to_csv(path.with_suffix(".csv")),
        "save and load": lambda x: (x.save(path), mojax.load(path)),
        **{
            f"plot.{name}": functools.partial(draw, getattr(mojax.plot, name))
            for name in ("payoffs", "value", "regions", "parallel", "epsilon")
        },
        "plot.graph": lambda x: draw(
            functools.partial(mojax.plot.graph, action=x.actions[0]), graph
        ),
    }
    print(f"{len(ccs):,} vectors, first calls")
    with folder:
        ccs.save(path)
        for name, function in work.items():
            print(f"  {name:22}{timed(function, mojax.load(path))[0]:.2f} s")


if __name__ == "__main__":
    run_parts(__doc__, {part.__name__: part for part in (reading, fronts, choosing, models)})
