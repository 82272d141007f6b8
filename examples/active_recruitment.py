"""A variant with a new kind of message: active agents offer their mapping, and nobody asks."""

from sds_actors import Scenario, Variant, simulate


class Recruiter(Variant):
    messages = ("offer",)
    offer = None  # the latest one since its last cycle

    def diffuse(self, now):
        if not self.active:
            if self.offer:
                self.adopt(now, *self.offer)
            else:
                self.explore()
        self.offer = None

    def relate(self, now):
        """Called after each test that the agent passes."""
        self.tell(now, self.peer(now), "offer", self.mapping)

    def on_message(self, now, peer, message, content):
        if not self.active:
            self.offer = (peer, content)


if __name__ == "__main__":
    scenario = Scenario(
        seed=1,
        agents=300,
        problem={"size": 1000, "scores": [0.9], "background": 0.1},
        protocol={"variant": Recruiter},
    )
    result = simulate(scenario)
    print(f"{result.reason} at time {result.time:g} on {result.best}")
    print(f"{result.messages.sent:,} offers were sent")
