"""Known results of SDS. A section yields figures: all of them, or else a quick subset."""

from tests.validation import plateaus, times

SECTIONS = (
    plateaus.lockstep,
    plateaus.after_relating,
    plateaus.package,
    plateaus.package_context_rules,
    plateaus.latency_and_loss,
    plateaus.without_a_formula,
    plateaus.weakest_matches,
    times.first_hit,
    times.linear_growth,
    times.de_meyer,
    times.spread,
    times.survival,
    times.walk_through,
)
