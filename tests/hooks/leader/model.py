"""A leader among simulated launchers, through crashes, evictions, resizes, rollbacks, and late or lost messages.

A connection keeps its order, as TCP does. So a message is late by staying in its queue, and lost with its connection.
"""

import collections
import copy
import dataclasses

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from hooks.leader import effects, events
from hooks.leader.decide import admits, decide
from hooks.leader.state import State
from hooks.run import messages
from hooks.run.states import Outcome, Phase
from hooks.run.summary import Counts
from tests.hooks.plans import plan

MOST = 4
TASKS = st.sampled_from([f"worker-{index}" for index in range(MOST)])


@dataclasses.dataclass
class Launcher:
    inbox: collections.deque = dataclasses.field(default_factory=collections.deque)
    outbox: collections.deque = dataclasses.field(default_factory=collections.deque)
    is_connected: bool = False  # as the leader sees it
    is_leaving: bool = False
    round: int | None = None  # of its program, while that runs
    stop: str = ""  # asked, held, saving, saved or killed
    may_wait: bool = False
    end: messages.End | None = None


class Run(RuleBasedStateMachine):
    @initialize(workers=st.integers(1, 3), rule=st.sampled_from(["chief", "all"]), limit=st.integers(0, 3))
    def install(self, workers, rule, limit):
        self.plan = plan(replicas={"worker": workers}, success_rule=rule, backoff_limit=limit, healthy_seconds=0)
        self.plan.start_deadline_seconds = self.plan.pod_grace_seconds = 10**9  # no wait ends by running out
        self.now, self.counts, self.launchers, self.sizes = 1000.0, Counts(), {}, [workers]
        self.rounds, self.endings, self.checks = 0, [], 0
        self.done, self.failed_rounds, self.size = set(), set(), 0
        self.new_leader()
        self.settle()

    def new_leader(self):
        self.state = State(copy.copy(self.plan), {"replicas": self.plan.replicas}, self.counts, self.now, self.now)

    # The leader's side.

    def handle(self, event):
        self.now += 0.001
        for effect in decide(self.state, event, self.now):
            if isinstance(effect, effects.RoundStarted):
                assert all(each.round is None for each in self.launchers.values()), "rounds overlap"
                assert not self.endings, "a round starts after the ending"
                self.rounds, self.done, self.size = self.rounds + 1, set(), effect.size["worker"]
            elif isinstance(effect, effects.StartPrograms):
                assert len(effect.cluster["worker"]) == self.size
                self.post(effect.tasks, self.rounds)
            elif isinstance(effect, effects.Send):
                self.check_order(effect.message)
                self.post(effect.tasks, effect.message)
            elif isinstance(effect, effects.CheckBounds):
                self.checks += 1
            elif isinstance(effect, effects.RunEnded) and effect.ending.outcome is not Outcome.STOPPED:
                self.check_ending(effect.ending)
                self.endings.append(effect.ending)

    def post(self, tasks, message):
        for task in tasks:
            self.launchers[task].inbox.append(message)

    def check_order(self, message):
        if isinstance(message, messages.MayExit):
            assert not any(each.stop == "saving" for each in self.launchers.values()), "one exits while another saves"
        if isinstance(message, messages.End):
            assert all(each.round is None for each in self.launchers.values()), "the run ends while a program runs"

    def check_ending(self, ending):
        if ending.outcome is Outcome.SUCCEEDED:
            assert self.done >= {f"worker-{index}" for index in range(self.size)}, "success with work undone"
        else:
            assert len(self.failed_rounds) > self.plan.backoff_limit, "a failure with retries left"

    # The launchers' side.

    def exit(self, task, code, lost_peer=False):
        launcher = self.launchers[task]
        launcher.outbox.append(messages.Exited(code, f"exited with code {code}", bool(launcher.stop), lost_peer))
        if not launcher.stop and (not code or (lost_peer and task != "worker-0")):
            self.done.add(task)
        if code and not launcher.stop:
            self.failed_rounds.add(launcher.round)
        launcher.round, launcher.stop, launcher.may_wait = None, "", False

    def ask(self, launcher):
        if launcher.round is not None and not launcher.stop:
            launcher.stop = "held"
            launcher.outbox.append(messages.Held(5))

    def obey(self, task):
        launcher = self.launchers[task]
        message = launcher.inbox.popleft()
        if isinstance(message, int) and launcher.is_leaving:
            launcher.outbox.append(messages.Exited(0, "was not started", asked=True))
        elif isinstance(message, int):
            assert launcher.round is None, "a task runs two programs"
            launcher.round = message
        elif isinstance(message, messages.End):
            assert launcher.end is None
            launcher.end = message
        elif isinstance(message, messages.Prepare):
            launcher.outbox.append(messages.Prepared())
        elif launcher.round is None:
            return
        elif isinstance(message, messages.Stop) and message.save:
            self.ask(launcher)
        elif isinstance(message, messages.Stop):
            launcher.stop = launcher.stop or "killed"
        elif isinstance(message, messages.Finish):
            launcher.may_wait = True
        elif isinstance(message, messages.LastCall) and launcher.stop == "held":
            launcher.stop = "saving"
        elif isinstance(message, messages.MayExit) and launcher.stop == "saved":
            self.exit(task, 42)

    def report(self, task):
        launcher = self.launchers[task]
        self.handle(events.Heard(task, launcher.outbox.popleft()))

    def go_on_stopping(self, task, alone=False):
        """`alone` is when a launcher has waited in vain for the leader's word."""
        launcher = self.launchers[task]
        if launcher.stop == "killed" or (alone and launcher.stop == "saved"):
            self.exit(task, 137)
        elif launcher.stop == "saving" or (alone and launcher.stop == "held" and not self.is_told_to_stop(task)):
            launcher.stop = "saved"
            launcher.outbox.append(messages.Saved())
        elif launcher.is_leaving and launcher.round is None and not launcher.outbox and task != "worker-0":
            self.remove(task)

    def is_told_to_stop(self, task):
        return self.state.phase is not Phase.TRAINING

    def remove(self, task):
        if self.launchers.pop(task).is_connected:
            self.handle(events.Disconnected(task))

    # What can happen.

    @rule(task=TASKS)
    def pod_comes(self, task):
        if task in self.plan.tasks and task not in self.launchers:
            hello = messages.Hello("one", task, "127.0.0.1", False, {})
            assert admits(self.state, hello)
            self.launchers[task] = Launcher(is_connected=True)
            self.handle(hello)

    @rule(task=TASKS)
    def message_reaches_a_task(self, task):
        if task in self.launchers and self.launchers[task].inbox:
            self.obey(task)

    @rule(task=TASKS)
    def message_reaches_the_leader(self, task):
        if task in self.launchers and self.launchers[task].outbox:
            self.report(task)

    @rule(task=TASKS)
    def stop_goes_on(self, task):
        if task in self.launchers:
            self.go_on_stopping(task)

    @rule(task=TASKS, code=st.sampled_from([0, 0, 1]), lost_peer=st.booleans())
    def program_exits(self, task, code, lost_peer):
        if task in self.launchers and self.launchers[task].round is not None:
            self.exit(task, code, lost_peer and bool(code))

    @rule(task=TASKS)
    def program_only_waits(self, task):
        if task in self.launchers and self.launchers[task].may_wait:
            self.launchers[task].may_wait = False
            self.launchers[task].outbox.append(messages.OnlyWaiting())
            self.done.add(task)

    @rule(task=TASKS)
    def pod_is_evicted(self, task):
        if (launcher := self.launchers.get(task)) and not launcher.is_leaving:
            launcher.is_leaving = True
            launcher.outbox.append(messages.Leaving())
            self.ask(launcher)

    @rule(task=TASKS)
    def pod_is_killed_with_its_unsent_messages(self, task):
        if task == "worker-0" and not self.endings:
            self.replace_the_leader()
        elif task != "worker-0" and task in self.launchers:
            self.remove(task)

    def replace_the_leader(self):
        """The other launchers kill their programs before they come back."""
        self.launchers, self.checks = {}, 0
        self.new_leader()

    @rule(workers=st.integers(1, MOST), rolls_back=st.booleans(), is_told_first=st.booleans())
    def resize(self, workers, rolls_back, is_told_first):
        workers = self.sizes[-2] if rolls_back and self.sizes[1:] else workers
        self.sizes.append(workers)
        self.plan.replicas = {"worker": workers}
        rules = {"replicas": self.plan.replicas}
        self.handle(messages.Notice("one", rules))
        for task in [] if is_told_first else sorted(self.launchers.keys() - self.plan.tasks):
            self.pod_is_evicted(task)
            while self.launchers[task].outbox:
                self.report(task)
        self.handle(messages.Rules("one", rules))
        for task in sorted(self.launchers.keys() - self.plan.tasks):
            self.pod_is_evicted(task)

    @rule(workers=st.integers(1, MOST))
    def upgrade_fails_after_its_hook(self, workers):
        before = self.state.phase, self.state.size, self.state.plan.replicas
        self.handle(messages.Notice("one", {"replicas": {"worker": workers}}))
        assert (self.state.phase, self.state.size, self.state.plan.replicas) == before
        self.now += 200

    @rule(seconds=st.sampled_from([0.05, 1, 40]))
    def time_passes(self, seconds):
        self.now += seconds
        self.handle(events.Tick())
        if self.checks:
            self.checks -= 1
            self.handle(events.BoundsChecked(""))
        if self.state.phase is Phase.LEFT:
            self.replace_the_leader()

    @rule()
    def settle(self):
        """With nothing more going wrong, the run gets to train or to its ending."""
        for turn in range(12):
            for task in self.plan.tasks:
                self.pod_comes(task)
            self.time_passes(40)
            for task, launcher in list(self.launchers.items()):
                while launcher.inbox:
                    self.obey(task)
                while launcher.outbox:
                    self.report(task)
                self.go_on_stopping(task, alone=turn > 5)
            if self.has_settled():
                return
        raise AssertionError("the run is stuck")

    def has_settled(self):
        launchers = self.launchers.values()
        if any(each.inbox or each.outbox or each.stop for each in launchers):
            return False
        if self.state.phase is Phase.ENDED:
            return all(each.end for each in launchers)
        is_whole = self.state.size == self.plan.replicas or self.state.deciders_have_finished
        is_running = any(each.round is not None for each in launchers)
        return self.state.phase is Phase.TRAINING and is_whole and is_running

    # What always holds.

    @invariant()
    def programs_belong_to_one_round(self):
        assert len({each.round for each in self.launchers.values()} - {None}) <= 1

    @invariant()
    def a_round_uses_one_retry_at_most(self):
        assert self.counts.used <= len(self.failed_rounds)

    @invariant()
    def there_is_one_ending_and_every_task_is_told_it(self):
        assert len(self.endings) <= 1
        told = {each.end.reason for each in self.launchers.values() if each.end}
        assert told <= {ending.reason for ending in self.endings}
