"""Puts together the result of one graph, from its rounds on each simplex of weights. Host."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from mojax.coverage.fronts.front import none_exists, pareto_front
from mojax.coverage.result import (
    Checkpoint,
    CoverageSet,
    History,
    Piece,
    Status,
    best_first,
    converged_message,
    summarise,
)
from mojax.coverage.rounds import Rounds
from mojax.graphs.ceilings import reaches, rules_out
from mojax.sets.cells import corners_in
from mojax.sets.decisions import InfeasibleError, NoSolutionError
from mojax.sets.region import Region
from mojax.solvers.options import TooWideError

ADVICE = {
    Status.SOLVER_LIMIT: "The solver cannot tighten its bounds further. BranchAndBound, with "
    "no `max_steps`, is exact.",
    Status.TIME_LIMIT: "Time ran out. Resume it, raise `time_limit`, or set `rtol`.",
    Status.MAX_SOLVES: "The solves ran out. Resume it, raise `max_solves`, or set `rtol`.",
    Status.INTERRUPTED: "Interrupted. Resume it, or set `time_limit` or `rtol` for a shorter run.",
}
CUT_OFF = "Some weights prefer a total cost of `top` or more. `pareto_front` keeps to that exactly."
FRONT_MEMORY = 2**27  # bytes, for a front that the user did not ask for


def conclude(
    members: Sequence[Rounds], region: Region, seconds: float, *, by_front: bool = False
) -> CoverageSet | BaseException:
    """Returns the result so far, or the error that says why there is none.

    With `by_front`, a set that a ceiling cuts into comes from the Pareto front, if that is small.
    """
    graph, pieces = members[0].graph, [member.simplex.piece(guides=True) for member in members]
    is_cut = any(reaches(graph.ceilings, piece.payoffs).any() for piece in pieces)
    parts = [summarise(m.simplex.feasible, m.stopped or Status.INTERRUPTED) for m in members]
    fields = {name: max(part[name] for part in parts) for name in parts[0] if name != "status"}
    status = max((part["status"] for part in parts), key=list(Status).index)
    kept = [member.simplex.piece(guides=False) for member in members] if graph.ceilings else pieces
    payoffs, actions = (np.concatenate([piece[k] for piece in kept]) for k in (0, 1))
    advice = CUT_OFF if is_cut and status == Status.SOLVER_LIMIT else ADVICE.get(status)

    if advice == CUT_OFF and by_front and graph.num_objectives > 1:
        try:
            front = pareto_front(graph, max_memory=FRONT_MEMORY)
        except InfeasibleError as error:
            return error
        except TooWideError:
            pass
        else:
            by_weight = np.unique(corners_in(front.centred, region).members)
            own = front.payoffs[by_weight], front.actions[by_weight]
            pieces = [
                Piece(np.vstack([x.payoffs, own[0]]), np.vstack([x.actions, own[1]]), x.solves)
                for x in pieces
            ]
            payoffs, actions, status, advice = front.payoffs, front.actions, Status.CONVERGED, None
            fields = dict.fromkeys(fields, front.epsilon) | {
                "relative_epsilon": 0.0,
                "scaled_epsilon": 0.0,
            }
    if not len(payoffs):
        return _no_solution(members, status, is_cut)

    signed, needed = payoffs * graph.objectives.signs, np.arange(len(payoffs))
    if is_cut or len(members) > 1:
        needed = np.unique(corners_in(signed, region).members)
    order = needed[best_first(signed[needed])]
    return CoverageSet(
        payoffs=payoffs[order] + 0.0,
        solutions=actions[order],
        objectives=graph.objectives,
        labels=graph.labels,
        region=region,
        base_scale=None,
        resolution=members[0].simplex.resolution,
        **fields,
        status=status,
        message=advice or converged_message(fields["relative_epsilon"]),
        num_solves=sum(member.num_solves for member in members),
        bounds=pieces[0].solves if region.is_whole else None,
        solver=members[0].solver,
        history=_history(members),
        seconds=seconds,
        checkpoint=Checkpoint(graph.fingerprint(), region, tuple(pieces)),
    )


def _no_solution(members: Sequence[Rounds], status: Status, is_cut: bool) -> BaseException:
    for member in members:
        graph, solves = member.simplex.graph, member.simplex.search.solves
        if rules_out(graph.ceilings, solves.weights @ member.simplex.rays, solves.upper).any():
            return none_exists(graph)
    if status == Status.INTERRUPTED:
        return KeyboardInterrupt()
    advice = CUT_OFF if is_cut else "BranchAndBound, with no `max_steps`, decides it."
    return NoSolutionError(
        f"No feasible joint action: none found by {members[0].solver!r}, though there may be one. "
        + (advice if status == Status.SOLVER_LIMIT else f"Raise `{status}`.")
    )


def _history(members: Sequence[Rounds]) -> History:
    rounds = [each for member in members for each in member.history]
    vectors, none = np.empty((0, members[0].graph.num_objectives)), np.empty(0, int)
    nothing = History(*[none] * len(History._fields))._replace(weight=vectors, payoff=vectors)
    whole = History(*map(np.concatenate, zip(nothing, *rounds, strict=True)))
    counts = [sum(len(each.row) for each in member.history) for member in members]
    whole = whole._replace(piece=np.repeat(np.arange(len(members)), counts))
    return History(*(column[np.argsort(whole.round, kind="stable")] for column in whole))


def after(earlier: CoverageSet | None, later: CoverageSet) -> CoverageSet:
    """Returns `later`, with its counts and times continuing those of the run that it resumed."""
    if earlier is None:
        return later

    history = later.history._replace(
        round=later.history.round + earlier.history.round.max() + 1,
        seconds=later.history.seconds + earlier.seconds,
    )
    return dataclasses.replace(
        later,
        num_solves=earlier.num_solves + later.num_solves,
        history=History(*map(np.concatenate, zip(earlier.history, history, strict=True))),
        seconds=earlier.seconds + later.seconds,
    )
