"""Known results of SDS. A section yields the rows of its table: all, or else a quick few."""

from pathlib import Path

from tests.validation import branches, claims, dynamics, halting, plateaus, rivals, times, variants

PAGE = Path(__file__).parents[2] / "docs" / "results" / "validation.md"
SECTIONS = {
    section.__name__: section
    for section in (
        halting.nothing_to_find,
        halting.a_best_match,
        halting.beside_long_runs,
        halting.lasting_rivals,
        halting.early_halts,
        claims.best_match_wins,
        claims.linear_growth,
        claims.near_miss,
        claims.two_way,
        plateaus.lockstep,
        plateaus.after_relating,
        plateaus.latency_and_loss,
        plateaus.poisson_rules,
        plateaus.weakest_matches,
        dynamics.curves,
        dynamics.times_to_equilibrium,
        dynamics.times_to_a_threshold,
        dynamics.lifetimes,
        times.first_hit,
        times.de_meyer,
        times.survival,
        times.walk_through,
        variants.variants_in_lockstep,
        variants.variants_under_loss,
        variants.variants_weakest,
        variants.robustness,
        variants.quorum,
        rivals.voter_wins,
        rivals.majority_wins,
        rivals.voter_among_zealots,
        rivals.lead_among_zealots,
        branches.rare_chances,
        branches.rare_intervals,
        branches.explanations,
        plateaus.package,
        plateaus.independent_plateaus,
        times.spread,
    )
}
