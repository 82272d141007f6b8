"""The halting rules. Each is one class, which has all that the package knows of it.

To add one, subclass `Rule` (see `rule.py`) and list it in `RULES`. Then describe it in
docs/model.md and docs/scenario.md. No other code needs to know of it. Theory lists the rules that
it has formulas for, and trials and studies set the few that they need.
"""

from typing import TYPE_CHECKING

from sds_actors.halting.decided import DecidedRule
from sds_actors.halting.equilibrium import EquilibriumRule
from sds_actors.halting.held import ActivationRule, ClusterRule, StableRule, SummitRule
from sds_actors.halting.rule import Rule, TimeRule

if TYPE_CHECKING:
    from sds_actors.problems.problem import Problem
    from sds_actors.scenario import Scenario

RULES: dict[str, type[Rule]] = {
    rule.name: rule
    for rule in (
        EquilibriumRule,
        ActivationRule,
        ClusterRule,
        StableRule,
        SummitRule,
        DecidedRule,
        TimeRule,
    )
}


def rule_of(scenario: "Scenario") -> type[Rule]:
    """That of a resolved scenario, such as a result's."""
    assert scenario.halt.rule is not None
    return RULES[scenario.halt.rule]


def usual_rule(scenario: "Scenario", problem: "Problem", agents_decide: bool) -> type[Rule]:
    """The rule of a scenario that names none."""
    if agents_decide:
        return DecidedRule
    if scenario.problem.kind == "video" or (scenario.verify and scenario.verify.patience):
        return TimeRule
    if problem.is_climbed:
        return SummitRule
    halt = scenario.halt
    has_finish_line = halt.threshold is not None or "hold" in halt.model_fields_set
    return ClusterRule if has_finish_line else EquilibriumRule
