"""Request, confirm, commit: an agent moves only if its recruiter still holds the mapping."""

from sds_actors import Scenario, Variant, simulate


class Confirming(Variant):
    calls = ("confirm",)

    async def diffuse(self):
        if self.active:
            return
        hint = await self.hint()
        if hint and await self.call(hint.peer, "confirm", hint.mapping):
            self.adopt(self.now, hint.peer, hint.mapping)
        else:
            self.explore()

    def on_call(self, now, peer, call, content):
        return self.active and self.mapping == content


if __name__ == "__main__":
    problem, network = {"size": 100, "scores": [0.9]}, {"latency": 0.1, "loss": 0.05}
    scenario = Scenario(seed=1, agents=100, problem=problem, network=network)
    for name, variant in (("standard", None), ("confirming", Confirming)):
        result = simulate(scenario.replace({"protocol.variant": variant}))
        print(f"{name}: {result.level:.0%} of the swarm, from time {result.converged_at:g}")
