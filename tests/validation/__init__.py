"""Known results of SDS. A section yields the rows of its table: all, or else a quick few."""

from tests.validation import dynamics, plateaus, times, variants

SECTIONS = {
    section.__name__: section
    for section in (
        plateaus.lockstep,
        plateaus.after_relating,
        plateaus.latency_and_loss,
        plateaus.poisson_rules,
        plateaus.weakest_matches,
        dynamics.curves,
        dynamics.convergence_times,
        dynamics.lifetimes,
        times.first_hit,
        times.linear_growth,
        times.de_meyer,
        times.survival,
        times.walk_through,
        variants.variants_in_lockstep,
        variants.variants_under_loss,
        variants.variants_weakest,
        variants.robustness,
        variants.quorum,
        plateaus.package,
        plateaus.independent_plateaus,
        times.spread,
    )
}
