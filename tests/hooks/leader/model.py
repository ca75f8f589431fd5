"""A leader among simulated launchers, through crashes, evictions, lost nodes, resizes, edits, and lost messages.

A connection keeps its order, as TCP does. So a message is late by staying in its queue, and lost with its connection.
The checks hold the leader's orders against what the launchers have really done.
"""

import collections
import copy
import dataclasses
import itertools
import random

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from hooks.leader import effects, events
from hooks.leader.decide import admits, decide
from hooks.leader.failures.retries import FREE_BRIEF_STOPS, SAME_FAILURES
from hooks.leader.state import NOTICE_SECONDS, State
from hooks.run import messages
from hooks.run.endings import Ending
from hooks.run.plan import LONE_LEADER
from hooks.run.states import Outcome, Phase
from hooks.run.step_report import Divergence, StepReport
from hooks.run.summary import Counts
from hooks.task.environment import rank_of
from tests.hooks.plans import plan

SIZES, EITHER = (1, 2, 3, 4), (False, True)
ANY = range(12)  # picks one of the tasks to which a step can happen
KINDS = ("fixed", "fixed", "ps", "elastic", "elastic")
INSTALLS = {"workers": SIZES[:3], "kind": KINDS, "success_rule": ("chief", "all"), "limit": range(4), "fewest": (1, 2)}
STEPS = []


def step(weight, **choices):
    """A rule for Hypothesis, and for `play`, which takes it in proportion to its weight."""

    def register(method):
        STEPS.extend([(method, choices)] * weight)
        return rule(**{name: st.sampled_from(values) for name, values in choices.items()})(method)

    return register


def play(seed, length=60):
    """One sequence at random, at a small part of Hypothesis's cost. Return what has happened in it."""
    chance, run = random.Random(seed), Run()
    run.install(**{name: chance.choice(values) for name, values in INSTALLS.items()})
    for method, choices in chance.choices(STEPS, k=length):
        method(run, **{name: chance.choice(values) for name, values in choices.items()})
        run.programs_belong_to_one_round()
        if run.state.phase is Phase.ENDED:
            break
    run.settle()
    return run.happened


@dataclasses.dataclass
class Program:
    round: int
    started_at: float  # when the leader gave the order
    version: str
    calls: int = 0  # of `step`, when it was held
    stop: str = ""  # held, saving, saved, or ending if it needs no word from the leader
    may_wait: bool = False


@dataclasses.dataclass
class Launcher:
    task: str
    versions: list  # of the program, that have reached its pod
    inbox: collections.deque = dataclasses.field(default_factory=collections.deque)
    outbox: collections.deque = dataclasses.field(default_factory=collections.deque)
    program: Program | None = None
    failure: str | None = None  # why it cannot start
    is_leaving: bool = False
    was_told_to_save: bool = False  # perhaps by a message that is still on its way
    end: messages.End | None = None

    @property
    def serves(self):
        return self.task == "ps-0"

    @property
    def has_said_it_leaves(self):
        return self.is_leaving and messages.Leaving() not in self.outbox


class Run(RuleBasedStateMachine):
    @initialize(**{name: st.sampled_from(values) for name, values in INSTALLS.items()})
    def install(self, workers, kind, success_rule, limit, fewest):
        self.plan = plan(replicas={"worker": workers}, success_rule=success_rule, backoff_limit=limit)
        self.plan.healthy_seconds = self.plan.start_deadline_seconds = self.plan.pod_grace_seconds = 10**9
        if kind == "elastic":
            self.plan.leader, self.plan.min_workers, self.plan.success_rule = LONE_LEADER, fewest, "chief"
        if kind == "ps":
            self.plan.mode, self.plan.leader = "parameterServer", "chief-0"
            self.plan.replicas = {"chief": 1, "ps": 1, "worker": workers}
        self.now, self.counts, self.sizes, self.happened = 1000.0, Counts(), [workers], set()
        self.round, self.round_plan, self.round_started_at, self.started_at = 0, self.plan, 0, {}
        self.succeeded, self.idle = set(), set()  # in this round: programs that did all their work, or have none
        self.failures, self.charged_at = [], -1  # when each program that has failed was started; the last retry
        self.last_pods, self.unable, self.own_stops, self.is_broken = {}, set(), 0, False
        self.ending, self.missed_bounds, self.setup_failure = None, None, None
        self.crashes, self.raised = [], set()  # the step and the exception of each, as the leader has heard them
        self.diverged = set()  # the tasks that have told of a certain divergence since their model's last finite loss
        self.launchers, self.round_tasks, self.deciders = {}, [], set()
        self.strays = []  # the programs of launchers that have no leader, which are being stopped
        self.pods = itertools.count()
        self.versions, self.round_version = ["first"], ""  # those that Helm has applied, and the one that runs
        self.promised = None, 0  # the edit of which the leader has had notice in time, and when
        self.new_leader()
        self.settle()

    def new_leader(self):
        self.strays += [each.program for each in self.programs()]
        self.tickets, self.promised = [], (None, 0)
        self.launchers, self.unnoticed, self.is_round_on, self.is_checking = {}, set(), False, False
        self.state = State(copy.copy(self.plan), {"replicas": self.plan.replicas}, self.counts, self.now, self.now)
        self.handle(events.TookTheLead(2, was_left=False))

    def all_tasks(self):
        return self.plan.tasks + [LONE_LEADER] * self.plan.is_elastic

    def programs(self):
        return [each for each in self.launchers.values() if each.program]

    # The leader's side, and what must hold of each thing that it does.

    def handle(self, event):
        self.now += 0.001
        used, asked_size, version = self.counts.used, self.counts.asked_size, self.counts.version
        for effect in decide(self.state, event, self.now):
            if isinstance(effect, effects.Send):
                self.check_order(effect.tasks, effect.message)
                self.post(effect.tasks, lambda message=effect.message: message)
            elif isinstance(effect, effects.RoundStarted):
                assert not self.programs() and not self.is_round_on, "rounds: one starts before the last is over"
                assert not self.strays, "rounds: one starts while a program that was cut off may write"
                assert not self.ending, "ending: a round starts after it"
                self.round, self.round_started_at, self.is_round_on = self.round + 1, self.now, True
                self.round_plan, self.is_broken = self.plan.sized(effect.size), bool(self.unnoticed)
                self.succeeded, self.idle, self.started_at = set(), set(), {}
                self.happened |= {"an edit runs"} if self.round_version not in ("", self.counts.version) else set()
                self.round_version = self.counts.version
                self.round_tasks, self.deciders = self.round_plan.tasks, self.round_plan.deciders
                if self.plan.is_elastic:
                    self.check_the_workers(effect)
            elif isinstance(effect, effects.WaitForStrays):
                self.tickets.append(effect.ticket)
            elif isinstance(effect, effects.Interrupted) and "raised KeyError" in effect.cause:
                assert effect.task in self.raised, "causes: a task is blamed for another's exception"
            elif isinstance(effect, effects.RoundEnded):
                self.is_round_on = False
            elif isinstance(effect, effects.StartPrograms):
                assert {role: len(hosts) for role, hosts in effect.cluster.items()} == self.round_plan.replicas
                assert self.is_round_on, "rounds: a program starts outside one"
                ranks = [rank_of(task, effect.absent) for task in effect.tasks]
                assert not self.plan.is_elastic or ranks == list(range(len(effect.cluster["worker"]))), "ranks: a gap"
                again = [task for task in effect.tasks if task in self.started_at]
                assert all(map(self.plan.is_replaceable, again)), "rounds: a new program joins those of its last one"
                self.started_at |= dict.fromkeys(effect.tasks, self.now)
                self.idle -= set(effect.tasks)
                assert effect.version == self.round_version, "edits: one round has two versions"
                self.post(effect.tasks, lambda: Program(self.round, self.now, self.round_version))
            elif isinstance(effect, effects.CheckBounds):
                self.check_that_no_edit_is_lost()
                self.check_that_the_work_is_done()
                self.is_checking = True
            elif isinstance(effect, effects.RunEnded):
                self.check_ending(effect.ending)
        if is_edited := version not in ("", self.counts.version):
            assert self.counts.used <= 1, "edits: one does not give the retries back"
        elif self.counts.used > used:
            is_new = max(self.failures, default=-2) >= self.charged_at
            assert is_new and self.counts.used == used + 1, "retries: one is used with no new failure"
            self.charged_at = self.now
        if self.counts.version == self.promised[0]:
            self.promised = None, 0
        is_renewed = is_edited or self.counts.asked_size != asked_size
        assert self.counts.used >= used or is_renewed, "retries: one comes back for nothing"
        has_retries = self.counts.used <= max(self.plan.backoff_limit, used)
        assert self.ending or self.state.held_ending or has_retries, "ending: none, with no retry left"

    def check_that_no_edit_is_lost(self):
        version, since = self.promised
        is_awaited = version not in (None, self.counts.version) and self.now - since < NOTICE_SECONDS
        assert not is_awaited, "edits: the run ends just before one that it was told of"

    def check_the_workers(self, started):
        asked = self.state.plan.tasks
        self.round_tasks = [task for task in asked if task not in started.absent]
        assert len(self.round_tasks) == started.size["worker"] >= min(self.plan.min_workers, len(asked)), "size: few"
        self.deciders = {self.round_tasks[0]}
        self.happened |= {f"a round without {task}" for task in started.absent[:1]}

    def post(self, tasks, make):
        for task in tasks:
            if task in self.launchers:
                self.launchers[task].inbox.append(make())
            else:
                assert task in self.unnoticed
                self.happened.add("an order is lost")

    def check_order(self, tasks, message):
        receivers = [self.launchers[task] for task in tasks if task in self.launchers]
        if isinstance(message, messages.Stop):
            assert message.save or self.is_broken, "saves: a program is killed although nothing has failed"
            if message.save and not self.is_round_on and "ps-0" in tasks:
                assert all(each.serves for each in self.programs()), "saves: a server stops before its clients"
            for each in receivers:
                each.was_told_to_save = message.save and not each.serves
        elif isinstance(message, messages.LastCall):
            asked = [each.program.calls for each in self.programs() if each.was_told_to_save]
            assert message.call >= max(asked, default=0), "saves: the last call is one that a program has passed"
        elif isinstance(message, messages.MayExit):
            unsaved = [each for each in self.programs() if each.was_told_to_save and each.program.stop != "saved"]
            assert not unsaved, "saves: one program may exit before another has saved"
            self.happened.add("programs save together" if receivers[1:] else "a program saves")
        elif isinstance(message, messages.End):
            assert not self.programs(), "saves: the tasks are ended while a program runs"
            told = Ending(message.code, message.reason)
            assert (told.outcome, told.reason) == (self.ending.outcome, self.ending.reason), "ending: told another"

    def check_that_the_work_is_done(self):
        assert self.succeeded >= self.deciders, "ending: success before the tasks that decide have finished"
        for task in set(self.round_tasks) - self.succeeded - self.idle - {"ps-0"}:
            is_away = task not in self.launchers or self.launchers[task].is_leaving or self.launchers[task].failure
            assert is_away and self.plan.is_replaceable(task), "ending: success with work undone"

    def check_ending(self, ending):
        assert not self.ending, "ending: a second one"
        self.happened.add(f"the run has {ending.outcome}")
        if ending.outcome is Outcome.STOPPED:
            assert self.launchers[self.plan.leader].is_leaving, "ending: stopped, although nobody asked"
            assert not self.programs(), "saves: the leader leaves while a program runs"
            return
        self.ending = ending
        self.check_that_no_edit_is_lost()
        if ending.outcome is Outcome.SUCCEEDED:
            assert self.missed_bounds == "", "ending: success with bounds that were not met"
        elif self.setup_failure and ending.reason.endswith(self.setup_failure):
            assert ending.reason.partition(":")[0] in self.unable, "ending: it blames a task that can start"
        elif "has diverged" in ending.reason:
            self.happened.add("the run has diverged")
            assert self.diverged and self.missed_bounds is not None, "ending: diverged, too soon or with a finite loss"
        elif "times running" in ending.reason:
            self.happened.add("the same exception ends the run")
            same = [step for step, mark in self.crashes if mark and f"after step {step} " in ending.reason]
            assert len(same) >= SAME_FAILURES, "ending: it gives up on failures that differ"
        else:
            is_spent = self.counts.used > self.plan.backoff_limit or ending == self.state.held_ending
            assert self.missed_bounds or is_spent, "ending: failed with retries left"

    def report(self, launcher):
        message, used = launcher.outbox.popleft(), self.counts.used
        is_crash = isinstance(message, messages.Exited) and message.code == 1 and not message.asked
        # A crash is a new failure, unless it may follow from another or the run no longer needs that program.
        is_own = is_crash and not (message.lost_peer or launcher.serves)
        is_new = is_own and self.is_round_on and self.started_at[launcher.task] >= self.charged_at
        if isinstance(message, messages.Progress) and self.is_round_on:
            if message.report.loss is not None:
                self.diverged -= {launcher.task} if self.plan.success_rule == "all" else set(self.diverged)
            elif message.report.divergence.is_certain:
                self.diverged.add(launcher.task)
        if is_crash and message.failure:
            self.crashes.append((message.step, message.failure.mark))
        if is_crash and not self.is_round_on:
            self.happened.add("a crash is heard of late")
        self.handle(events.Heard(launcher.task, message))
        assert not is_new or self.counts.used == used + 1, "retries: a crash uses none"

    # The launchers' side.

    def pick(self, which, condition):
        found = [each for each in self.launchers.values() if condition(each)]
        return found[which % len(found)] if found else None

    def fail(self, started_at):
        self.failures.append(started_at)
        self.is_broken = True

    def exit(self, launcher, code, lost_peer=False, **cause):
        program, launcher.program = launcher.program, None
        launcher.outbox.append(
            messages.Exited(code, f"exited with code {code}", bool(program.stop), lost_peer, **cause)
        )
        if program.stop:
            return
        self.own_stops += code == 42
        if code == 1 or (code == 42 and self.own_stops > FREE_BRIEF_STOPS):
            self.fail(program.started_at)
        if not code or lost_peer:
            (self.idle if code else self.succeeded).add(launcher.task)

    def ask_to_save(self, launcher):
        if (program := launcher.program) and not program.stop:
            program.stop, program.calls = ("ending", 0) if launcher.serves else ("held", 5 + int(launcher.task[-1]) % 3)
            launcher.outbox.append(messages.Held(program.calls))

    def obey(self, launcher):
        message, program = launcher.inbox.popleft(), launcher.program
        if isinstance(message, Program) and launcher.is_leaving:
            launcher.outbox.append(messages.Exited(0, "was not started", asked=True))
        elif isinstance(message, Program):
            assert not program, "rounds: a task runs two programs"
            assert message.version in launcher.versions, "edits: a task is to start a version that it lacks"
            launcher.program = message
            launcher.was_told_to_save &= messages.Stop(True) in launcher.inbox
            launcher.outbox.append(messages.Recipe("import"))
            self.last_pods.pop(launcher.task, None)
        elif isinstance(message, messages.End):
            assert not launcher.end, "ending: told twice"
            launcher.end = message
        elif isinstance(message, messages.Prepare):
            launcher.outbox.append(messages.Prepared())
        elif isinstance(message, messages.Refresh):
            self.refresh(launcher)
        elif not program:
            return
        elif isinstance(message, messages.Stop) and message.save:
            self.ask_to_save(launcher)
        elif isinstance(message, messages.Stop):
            program.stop = program.stop or "ending"
        elif isinstance(message, messages.Finish):
            program.may_wait = True
        elif isinstance(message, messages.LastCall) and program.stop == "held":
            program.stop = "saving"
        elif isinstance(message, messages.MayExit) and program.stop == "saved":
            self.exit(launcher, 42)

    def go_on_stopping(self, launcher):
        """A launcher that is leaving goes on alone if the leader has not told it to save, or has told it not to."""
        stop, is_alone = launcher.program and launcher.program.stop, not launcher.was_told_to_save
        if stop == "ending" or (stop == "saved" and is_alone):
            self.exit(launcher, 137)
        elif stop == "saving" or (stop == "held" and is_alone):
            launcher.program.stop = "saved"
            launcher.outbox.append(messages.Saved())
        elif launcher.is_leaving and not (launcher.program or launcher.outbox) and launcher.task != self.plan.leader:
            del self.launchers[launcher.task]
            self.handle(events.Disconnected(launcher.task))

    def evict(self, launcher):
        if launcher and not launcher.is_leaving:
            launcher.is_leaving = True
            launcher.outbox.append(messages.Leaving())
            if not launcher.serves:
                self.ask_to_save(launcher)

    def refresh(self, launcher):
        if launcher.versions[-1] != self.versions[-1]:
            launcher.versions.append(self.versions[-1])
            launcher.outbox.append(messages.HasVersion(self.versions[-1]))

    def hello(self, task):
        facts, past = {"machine": {"node": f"node-{int(task[-1]) % 3}"}}, (self.last_pods.get(task), self.setup_failure)
        return messages.Hello("one", task, f"pod-{next(self.pods)}", task == "ps-0", facts, *past, self.versions[-1:])

    def join(self, task):
        if admits(self.state, hello := self.hello(task)):
            self.unnoticed.discard(task)
            self.unable |= {task} if hello.failure else set()
            self.launchers[task] = Launcher(task, self.versions[-1:], failure=hello.failure)
            self.handle(hello)

    def size(self, workers):
        return self.plan.replicas | {"worker": workers}

    # What can happen.

    @step(6, which=ANY)
    def pod_comes(self, which):
        if absent := [task for task in self.all_tasks() if task not in self.launchers]:
            self.join(absent[which % len(absent)])

    @step(1, which=ANY)
    def pod_comes_while_the_last_one_saves(self, which):
        if launcher := self.pick(which, lambda each: each.program and each.has_said_it_leaves):
            assert not admits(self.state, self.hello(launcher.task)), "saves: a new pod ousts one that is saving"

    @step(10, which=ANY)
    def message_reaches_a_task(self, which):
        if launcher := self.pick(which, lambda each: each.inbox):
            self.obey(launcher)

    @step(10, which=ANY)
    def message_reaches_the_leader(self, which):
        if launcher := self.pick(which, lambda each: each.outbox):
            self.report(launcher)

    @step(6)
    def all_messages_arrive(self):
        for launcher in self.launchers.values():
            while launcher.inbox:
                self.obey(launcher)
            while launcher.outbox:
                self.report(launcher)

    @step(8, which=ANY)
    def stop_goes_on(self, which):
        if launcher := self.pick(which, lambda each: each.is_leaving or (each.program and each.program.stop)):
            self.go_on_stopping(launcher)

    @step(5, which=ANY, code=(0, 0, 0, 1, 1, 42), lost_peer=EITHER)
    def program_exits(self, which, code, lost_peer):
        if launcher := self.pick(which, lambda each: each.program and (code or not each.serves)):
            self.happened.add("a crash" if code == 1 else "an exit")
            self.exit(launcher, code, lost_peer and code == 1)

    @step(2, which=ANY, at=(None, 5, 5, 5, 6), mark=("", "KeyError", "KeyError"), times=(1, 1, 3))
    def program_raises(self, which, at, mark, times):
        for _ in range(times):
            if launcher := self.pick(which, lambda each: each.program):
                self.raised.add(launcher.task)
                self.exit(launcher, 1, failure=messages.Failure("raised KeyError", mark=mark), step=at)
                if times > 1:
                    self.settle()

    @step(1, which=ANY)
    def program_raises_and_is_slow_to_exit(self, which):
        if launcher := self.pick(which, lambda each: each.program):
            self.raised.add(launcher.task)
            launcher.outbox.append(messages.Failing(messages.Failure("raised KeyError")))

    @step(4, which=ANY, is_finite=EITHER, is_certain=EITHER)
    def program_reports_a_loss(self, which, is_finite, is_certain):
        if launcher := self.pick(which, lambda each: each.program and not each.serves):
            loss = {"loss": 0.5} if is_finite else {"divergence": Divergence(7, is_certain, 1)}
            launcher.outbox.append(messages.Progress(StepReport("output", "a", 1, 9, 20, 0, 1, **loss)))

    @step(2, which=ANY)
    def program_only_waits(self, which):
        if launcher := self.pick(which, lambda each: each.program and each.program.may_wait):
            launcher.program.may_wait = False
            launcher.outbox.append(messages.OnlyWaiting())
            self.idle.add(launcher.task)

    @step(1, lasts=(False, False, False, True))
    def setup_begins_to_fail(self, lasts):
        if lasts:
            self.setup_failure = "a package is missing"

    @step(1, is_long=EITHER)
    def steps_stop(self, is_long):
        if is_long and self.is_round_on:
            self.fail(self.started_at.get(self.plan.leader, self.round_started_at))
            self.handle(events.Stalled("everywhere", None))

    @step(2, which=ANY)
    def pod_is_evicted(self, which):
        self.happened.add("an eviction")
        self.evict(self.pick(which, lambda each: True))

    @step(2, which=ANY, by_its_fault=EITHER)
    def pod_is_killed_with_its_unsent_messages(self, which, by_its_fault):
        launcher = self.pick(which, lambda each: each.task != self.plan.leader or not self.ending)
        if not launcher:
            return
        task, self.is_broken = launcher.task, True
        if launcher.outbox:
            self.happened.add("a report is lost")
        if by_its_fault:
            self.fail(self.started_at.get(task, self.round_started_at))
            self.last_pods[task] = {"ended_at": int(self.now), "how": "ran out of memory"}
        self.now += 2  # no pod is replaced within the second to which Kubernetes rounds its end
        if task == self.plan.leader:
            self.happened.add("the leader is killed")
            self.new_leader()
        else:
            del self.launchers[task]
            self.unnoticed.add(task)

    @step(2, which=ANY)
    def node_is_cut_off(self, which):
        launcher = self.pick(which, lambda each: each.task != LONE_LEADER)
        if launcher and self.plan.is_elastic:
            self.strays += [launcher.program] if launcher.program else []
            self.is_broken = True
            del self.launchers[launcher.task]
            self.unnoticed.add(launcher.task)

    @step(1, which=ANY)
    def pod_that_was_cut_off_returns_beside_its_replacement(self, which):
        if self.plan.is_elastic and (launcher := self.pick(which, lambda each: True)):
            assert not admits(self.state, self.hello(launcher.task)), "ranks: two pods take turns as one task"

    @step(2)
    def strays_end(self):
        self.strays = []

    @step(4)
    def storage_is_read(self):
        while self.tickets and not self.strays:
            self.handle(events.NoneIsStopping(self.tickets.pop()))

    @step(2, stays_away=ANY)
    def run_settles_without_a_worker(self, stays_away):
        """It must then train, if it may."""
        workers = self.plan.tasks
        if self.plan.is_elastic and len(workers) > self.plan.min_workers and not self.setup_failure:
            self.evict(self.launchers.get(task := workers[stays_away % len(workers)]))
            self.settle(without=task)

    @step(3)
    def leader_notices_dead_connections(self):
        for task in sorted(self.unnoticed):
            self.handle(events.Disconnected(task, was_silent=True))
            self.unnoticed.remove(task)

    @step(2, workers=SIZES, rolls_back=EITHER, gives_notice=(False, True, True))
    def resize(self, workers, rolls_back, gives_notice):
        """The leader hears what Helm has applied only later."""
        if rolls_back := rolls_back and bool(self.sizes[1:]):
            workers = self.sizes[-2]
        if workers != self.sizes[-1]:
            self.happened.add("a rollback" if rolls_back else "a resize")
        self.sizes.append(workers)
        self.plan.replicas = self.size(workers)
        if gives_notice:
            self.handle(messages.Notice("one", {"replicas": self.plan.replicas}))
        for task in sorted(self.launchers.keys() - self.all_tasks()):
            self.evict(self.launchers[task])

    @step(2, rolls_back=EITHER, gives_notice=(False, True, True), is_applied=(False, True, True, True))
    def edit(self, rolls_back, gives_notice, is_applied):
        version = self.versions[-2] if rolls_back and self.versions[1:] else f"edit {self.now}"
        if gives_notice and self.state.is_open:
            self.promised, was_on = (version, self.now), self.is_round_on
            self.handle(messages.Notice("one", {"replicas": self.plan.replicas, "version": version}))
            assert self.is_round_on == was_on, "edits: one that may yet fail stops the run"
        if is_applied:
            self.versions.append(version)

    @step(4, which=ANY)
    def kubelet_looks_by_itself(self, which):
        if launcher := self.pick(which, lambda each: True):
            self.refresh(launcher)

    @step(4)
    def rules_arrive(self):
        if self.state.plan.replicas != self.plan.replicas:
            self.handle(messages.Rules("one", {"replicas": self.plan.replicas}))

    @step(1, workers=SIZES)
    def upgrade_fails_after_its_hook(self, workers):
        before = self.state.phase, self.state.size, self.state.plan.replicas
        self.handle(messages.Notice("one", {"replicas": self.size(workers)}))
        assert (self.state.phase, self.state.size, self.state.plan.replicas) == before

    @step(14, seconds=(0.05, 0.05, 1, 40))
    def time_passes(self, seconds):
        self.now += seconds
        self.handle(events.Tick())
        if self.state.phase is Phase.LEFT:
            self.new_leader()

    @step(2, missed=("", "", "the loss is too high"))
    def bounds_are_checked(self, missed):
        if self.is_checking:
            self.is_checking, self.missed_bounds = False, missed
            self.handle(events.BoundsChecked(missed))

    @step(2)
    def settle(self, without=None):
        """With nothing more going wrong, the run gets to train or to its ending."""
        for _ in range(40):
            if self.has_settled(without):
                return
            self.leader_notices_dead_connections()
            self.strays_end()
            self.storage_is_read()
            for task in self.all_tasks():
                if task not in (*self.launchers, without):
                    self.join(task)
            self.rules_arrive()
            if launcher := self.pick(0, lambda each: not (each.failure or each.is_leaving)):
                self.refresh(launcher)  # the leader must hurry the others
            self.time_passes(40)
            self.bounds_are_checked("")
            self.all_messages_arrive()
            for launcher in list(self.launchers.values()):
                self.go_on_stopping(launcher)
        raise AssertionError("the run is stuck")

    def has_settled(self, without):
        launchers = self.launchers.values()
        if self.unnoticed or any(each.inbox or each.outbox for each in launchers):
            return False
        if self.state.phase is Phase.ENDED:
            return all(each.end for each in launchers)
        if not self.is_round_on or any(each.is_leaving or (each.program and each.program.stop) for each in launchers):
            return False
        if self.round_version != self.versions[-1] or self.state.expects_an_edit:
            return False
        running = {each.task for each in self.programs()}
        if self.succeeded >= self.deciders:  # it goes on for those that are still at work
            return bool(running - self.idle - {"ps-0"})
        is_full_size = self.round_plan.replicas == self.plan.replicas or any(each.failure for each in launchers)
        if self.plan.is_elastic:
            is_full_size |= bool(self.state.bad_nodes or self.succeeded) or {without} == set(self.plan.tasks) - running
        return is_full_size and running | self.succeeded >= set(self.round_tasks)

    @invariant()
    def programs_belong_to_one_round(self):
        assert len({each.program.round for each in self.programs()}) <= 1, "rounds: two overlap"
