"""An elastic run trains with the workers that it has, and grows back when that pays."""

from hooks.leader import effects
from hooks.leader.decide import decide
from hooks.leader.elastic.workers import absent, returned
from hooks.leader.events import Disconnected, Heard, Slowed, Tick
from hooks.leader.state import State
from hooks.run import messages
from hooks.run.plan import LONE_LEADER
from hooks.run.states import Outcome, ProgramState
from hooks.run.step_report import StepReport
from hooks.run.summary import Counts
from tests.hooks.plans import plan


class Run:
    """Its programs obey at once. Each worker has a node of its own."""

    def __init__(self, workers=3, fewest=2, present=None, leader=LONE_LEADER):
        shape = plan(leader=leader, replicas={"worker": workers}, min_workers=fewest, backoff_limit=9)
        self.now, self.effects = 1000, []
        self.state = State(shape, {}, Counts(), self.now, self.now)
        self.join(*[LONE_LEADER] * shape.is_elastic, *(present or shape.tasks))

    def handle(self, event):
        self.effects += decide(self.state, event, self.now)

    def join(self, *tasks, failure=None):
        for task in tasks:
            self.handle(messages.Hello("one", task, task, False, {"machine": {"node": f"of-{task}"}}, None, failure))
        self.wait(0)

    def wait(self, seconds):
        self.now += seconds
        for _ in range(2):
            self.handle(Tick())
            for task, member in self.state.members.items():
                if member.program is ProgramState.STOPPING:
                    self.handle(Heard(task, messages.Exited(42, "has saved", asked=True)))
        return self.training()

    def evict(self, *tasks):
        for task in tasks:
            self.handle(Heard(task, messages.Leaving()))
        self.wait(0)
        for task in tasks:
            self.handle(Disconnected(task))
        return self.wait(0)

    def training(self):
        return [int(task[-1]) for task in self.state.tasks] if self.state.round else None

    def of(self, kind):
        return [effect for effect in self.effects if isinstance(effect, kind)]


def test_it_starts_with_the_fewest_only_when_the_rest_have_had_time_to_come():
    run = Run(present=["worker-2"])
    assert run.wait(25) is None
    run.join("worker-1")
    assert (run.wait(29), run.wait(2)) == (None, [1, 2])


def test_it_goes_on_without_worker_0_and_succeeds_when_rank_0_does():
    run = Run()
    assert run.evict("worker-0") == [1, 2]
    assert [event.cause for event in run.of(effects.Interrupted)] == [
        "worker-0's pod was deleted or evicted",
        "resized from 3 workers to 2 workers, without worker-0",
    ]
    for task in ("worker-2", "worker-1"):
        assert not run.of(effects.CheckBounds)
        run.handle(Heard(task, messages.Exited(0, "has finished")))
        run.wait(0)
    assert run.of(effects.CheckBounds)


def test_a_worker_that_a_resize_has_taken_away_is_not_absent():
    run = Run(workers=4)
    run.evict("worker-0", "worker-3")
    run.handle(messages.Rules("one", {"replicas": {"worker": 3}}))
    assert absent(run.state, run.state.round.absent) == ["worker-0"]


def test_with_too_few_it_waits_and_then_fails_with_their_names():
    run = Run()
    assert run.evict("worker-0", "worker-2") is None
    run.wait(61)
    ((ending,),) = [vars(each).values() for each in run.of(effects.RunEnded)]
    assert (ending.outcome, ending.reason.partition(" did not")[0]) == (Outcome.FAILED, "worker-0, worker-2")


def test_it_grows_back_only_when_the_round_has_lasted_five_times_its_pause():
    run = Run()
    run.evict("worker-1")
    run.now += 20
    run.handle(Heard("worker-0", messages.Progress(StepReport("output", "a", 1, 9, 20, 0, 1))))
    run.join("worker-1")
    assert (run.wait(79), returned(run.state)) == ([0, 2], ["worker-1"])
    assert (run.wait(2), returned(run.state)) == ([0, 1, 2], [])


def test_workers_that_come_back_close_together_make_it_grow_once():
    run = Run(workers=5)
    run.evict("worker-1", "worker-2", "worker-3")
    run.join("worker-1")
    assert run.wait(9) == [0, 4]
    run.join("worker-2")
    assert run.wait(1) == [0, 1, 2, 4]
    run.join("worker-3")
    assert [each.size["worker"] for each in run.of(effects.RoundStarted)] == [5, 2, 4, 5]


def test_it_does_not_start_a_smaller_round_in_the_middle_of_a_suspension():
    run = Run()
    run.handle(messages.Notice("one", {"replicas": {"worker": 3}}, suspend=True))
    assert run.evict("worker-1") is None


def test_a_replacement_that_cannot_start_leaves_it_training():
    run = Run()
    run.evict("worker-1")
    run.join("worker-1", failure="its disk is full")
    assert run.wait(20) == [0, 2]
    assert [each.text for each in run.of(effects.Warn)] == ["the run goes on without worker-1: its disk is full"]


def test_checkpoints_that_load_at_one_size_keep_it_at_that_size():
    run = Run(workers=4, present=["worker-0", "worker-1", "worker-3"])
    assert run.wait(31) == [0, 1, 3]
    run.state.size_fixed_by = "ZeRO"
    run.join("worker-2")
    assert run.wait(60) == [0, 1, 3]
    assert run.evict("worker-0") == [1, 2, 3]
    assert run.evict("worker-1") is None


def fail(run, task, mark=""):
    run.handle(Heard(task, messages.Exited(1, "failed", failure=messages.Failure("has a GPU error", mark=mark))))
    return run.wait(31)


def test_a_node_that_keeps_failing_is_named_and_left_out_if_it_can_be_spared():
    for run, rest in (Run(), [0, 2]), (Run(fewest=3), [0, 1, 2]), (Run(leader="worker-0"), [0, 1, 2]):
        assert [fail(run, "worker-1") for _ in range(3)] == [[0, 1, 2], [0, 1, 2], rest]
        assert (run.wait(1000), returned(run.state)) == (rest, [])
        (warning,) = run.of(effects.Warn)
        assert warning.text.startswith("the last 3 failures all came from the node of-worker-1, which has worker-1.")


def test_a_node_that_keeps_slowing_it_down_is_left_out_after_a_save():
    run = Run()
    for _ in range(3):
        run.handle(Slowed("worker-0"))
    assert run.wait(0) == [1, 2]
    assert [each.message for each in run.of(effects.Send) if isinstance(each.message, messages.Stop)] == [
        messages.Stop(save=True)
    ]


def test_failures_of_several_nodes_or_of_the_program_name_no_node():
    run = Run()
    for task, mark in [("worker-1", ""), ("worker-2", "")] * 2 + [("worker-2", "a"), ("worker-2", "b")]:
        assert fail(run, task, mark) == [0, 1, 2]
    assert not run.of(effects.Warn)
