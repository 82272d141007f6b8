"""A variant that replaces one phase: ask three peers at once, and follow the first active one."""

from sds_actors import NONE, Scenario, Variant, simulate

PEERS = 3


class Canvasser(Variant):
    def diffuse(self, now):
        if not self.active:
            asked = [self.ask(now) for _ in range(PEERS)]
            if not any(asked):
                self.explore()

    def on_hint(self, now, peer, mapping, crowded):
        if self.active:  # the answer to a relate question
            super().on_hint(now, peer, mapping, crowded)
        elif mapping != NONE:
            self.adopt(now, peer, mapping)
            self.waiting = 0  # test now; the other hints will be late
        elif not self.waiting:
            self.explore()

    def on_timeout(self, now):
        if not self.waiting:
            super().on_timeout(now)


if __name__ == "__main__":
    # This match is too weak to hold a cluster when each agent asks one peer.
    weak = Scenario(
        seed=1,
        agents=300,
        problem={"size": 1000, "scores": [0.45], "background": 0.05},
        halt={"max_time": 100},
    )
    for name, variant in (("one peer", None), ("three peers", Canvasser)):
        result = simulate(weak.replace({"protocol.variant": variant}))
        print(f"{name}: {result.reason} at time {result.time:g}")
