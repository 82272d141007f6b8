"""The standard agent, written as coroutines. It makes the very runs that the built-in one makes."""

from typing import Literal

from sds_actors import Scenario, Variant, simulate


class Straight(Variant):
    rule: Literal["none", "context-free", "context-sensitive"] = "none"

    async def diffuse(self):
        if self.active:
            return
        if hint := await self.hint():  # false if the peer is inactive, and None after a timeout
            self.adopt(self.now, hint.peer, hint.mapping)
        else:
            self.explore()

    # The test comes between the two. Only an agent that has passed it goes on to relate.

    async def relate(self):
        if self.rule == "none":
            return
        hint = await self.hint()
        if hint and (self.rule == "context-free" or self.agrees(hint.mapping)):
            self.deactivate(self.now)


if __name__ == "__main__":
    scenario = Scenario(seed=1, agents=50, problem={"size": 100}, network={"loss": 0.1})
    print("built in:     ", simulate(scenario).fingerprint)
    print("as coroutines:", simulate(scenario.replace({"protocol.variant": Straight})).fingerprint)
