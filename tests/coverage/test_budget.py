from mojax.coverage.budget import Budget


def budget_after(geometry, num_solves, num_new_vectors):
    budget = Budget(time_limit=1000, num_objectives=10)
    budget.record_geometry(geometry)
    budget.record_round(num_solves, num_new_vectors)
    return budget


def test_no_round_starts_whose_geometry_would_not_fit():
    assert budget_after(900, 10, 10).max_solves(100) < 1 < budget_after(300, 10, 10).max_solves(100)


def test_rounds_grow_when_solves_find_few_vectors():
    assert budget_after(10, 999, 0).max_solves(5) > 500 * budget_after(10, 999, 999).max_solves(5)
