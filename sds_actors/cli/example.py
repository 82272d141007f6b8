"""The command that prints a scenario to start from."""

import click

SCENARIO = """\
seed = 7                  # leave it out for a random one
agents = 500

[problem]
space = "ALLFOODSAREGOODANDTASTEYIFYOULOOKHUNGRYENOUGH"  # or: file = "book.txt"
target = "LOOK"

[protocol]
relate = "none"           # none | context-free | context-sensitive

[clock]
kind = "poisson"          # poisson | periodic | lockstep

[network]
topology = "complete"     # or { kind = "ring", degree = 4 }, ...
latency = 0.01            # or { kind = "uniform", low = 0.01, high = 0.05 }, ...
loss = 0.2                # the chance that a message is lost

[halt]
rule = "activation"       # activation | cluster | stable | time
threshold = 0.9
"""


@click.command()
def example() -> None:
    """Print a scenario to start from.

    \b
    Example:
      sds-actors example > first.toml
      sds-actors run first.toml
    """
    click.echo(SCENARIO, nl=False)
