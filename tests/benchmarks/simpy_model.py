"""The same protocol in idiomatic SimPy: a process and a Store per agent."""

import random

import simpy


class Agent:
    def __init__(self, env, swarm, rng, workload):
        self.env, self.swarm, self.rng, self.workload = env, swarm, rng, workload
        self.inbox = simpy.Store(env)
        self.active = False
        self.mapping = rng.randrange(workload["size"])
        self.number = self.cycles = 0
        self.hint = None
        self.index = len(swarm)
        env.process(self.cycle())
        env.process(self.listen())

    def send(self, peer, message):
        if self.rng.random() >= self.workload["loss"]:
            self.env.process(self.carry(peer, message))

    def carry(self, peer, message):
        yield self.env.timeout(self.rng.uniform(*self.workload["latency"]))
        peer.inbox.put(message)

    def listen(self):
        while True:
            kind, number, content = yield self.inbox.get()
            if kind == "question":
                self.send(content, ("hint", number, self.mapping if self.active else None))
            elif number == self.number:
                self.hint.succeed(content)

    def cycle(self):
        env, rng, workload = self.env, self.rng, self.workload
        while True:
            yield env.timeout(rng.expovariate(1))
            if not self.active:
                other = rng.randrange(len(self.swarm) - 1)
                self.hint = env.event()
                self.send(
                    self.swarm[other + (other >= self.index)], ("question", self.number, self)
                )
                yield self.hint | env.timeout(workload["timeout"])
                self.number += 1
                mapping = self.hint.value if self.hint.triggered else None
                self.mapping = rng.randrange(workload["size"]) if mapping is None else mapping
            passes = workload["score"] if self.mapping == 0 else workload["background"]
            self.active = rng.random() < passes
            self.cycles += 1


def run(agents, time, workload):
    """Returns the number of cycles and the final activation."""
    env, rng, swarm = simpy.Environment(), random.Random(1), []
    for _ in range(agents):
        swarm.append(Agent(env, swarm, rng, workload))
    env.run(until=time)
    return sum(agent.cycles for agent in swarm), sum(agent.active for agent in swarm) / agents
