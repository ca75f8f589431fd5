"""The step is the true one or unknown, a healthy program never seems stalled, and a hung one does."""

import os
import random
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hooks.leader.record import timeline
from hooks.run.fields import to_json
from hooks.task.progress import monitor, output_lines
from hooks.task.progress.reader import Reader
from tests.hooks.task import outputs
from tests.hooks.task.outputs import TOOLS, Clock, Task, bar, beside, inner_bar, keras3, plain, tqdm

LIVE, ENDED, ALSO_ENDED = os.getpid(), 2**22 + 1, 2**22 + 2  # no process has so high an id
HEARTBEATS = [
    "heartbeat",
    "heartbeat {n}",
    "2026/01/01 12:00:{n:02} still here, step 45 loss 0.5",
    "[monitor] gpu 0% mem {n}/16000, queue {n}/99",
    "up for {n} s, {n}00 MB free",
    "seconds since last step: {n}",
    "rank 0 is at step 45\nrank 1 is at step 44",
    "W0101 12:00:{n:02}.000001 140 client.cc:88] waiting for 1 of 2 tasks, attempt {n}",
]


@pytest.fixture
def task(monkeypatch):
    clock = Clock()
    for module in (timeline, monitor):
        monkeypatch.setattr(module, "time", clock)
    yield (task := Task(clock))
    assert not task.monitor.has_failed


def step(text, pattern=None):
    reader = Reader({}, pattern and re.compile(pattern))
    reader.feed(1, text.encode(), 1000)
    report = reader.report(1000)
    return report.step if report and report.is_current else None


@pytest.mark.parametrize(
    "line",
    [
        "step {}",
        "Step: {}, loss: 0.25",
        "global_step={}",
        "I0102 12:00:01.5 140 train.py:88] step={} lr=0.001",
        "INFO:tensorflow:loss = 0.3, step = {} (0.254 sec)",
        "{{'loss': 0.5, 'step': {}, 'epoch': 0.25}}",
        "[worker-0] Step {}/5000 | 12 ms/step",
        "\x1b[32mSTEP {}\x1b[0m\r",
        "iter {}: loss 2.1, time 30.2ms",
        "max_step=5000 step {}",
        "step={},loss=0.5",
        "step {}:0.5",
        " iteration      {}/    5000 | consumed samples: 640 | lm loss: 9.1E+00",
    ],
)
def test_the_usual_lines_give_the_step(line):
    assert step("".join(line.format(n) + "\n" for n in (110, 120))) == 120


@pytest.mark.parametrize(
    "text",
    [
        "",
        "Step 1: load the data\nStep 2: build the model\nStep 3: train\n",
        "saved step 100\nsaved step 200\n",
        "resuming from step 100\n",
        "eval step 1\neval step 2\n",
        "step 12 ms\nstep 13 ms\n",
        "step 0.5\nstep 0.75\n",
        "warmup_step=1\nwarmup_step=2\n",
        "step 1\nstep 2\nstep 50\nstep 1\nstep 2\nstep 60\n",
        " 8192/11490434 [....] - ETA: 0s\r11490434/11490434 [====] - 0s 0us/step\n",
        "".join(bar(5, title="Downloading: ")),
        "".join(bar(5, unit="B")),
        "".join(bar(100) + bar(20)),
        "".join(bar(5, title="Epochs: ", postfix=", loss=0.5")),
        "".join(f"{tqdm(n, 9)}Epoch {n + 1} loss 0.5\n" for n in range(9)),
        "\rstep 1\rstep 2 \rstep 9 \rstep 1\rstep 2\r",
        "the teacher has global_step=90000, loss 0.1\n",
        "Train Epoch: 1 [64/1920]\tLoss: 0.5\nTrain Epoch: 1 [128/1920]\tLoss: 0.5\n",
        "Epoch [3/5], Step [20/600], Loss: 0.1\nEpoch [3/5], Step [40/600], Loss: 0.1\n",
        "resuming from step 200\n" + "".join(bar(50, title="Training: ")),
    ],
)
def test_where_it_cannot_tell_the_step_is_unknown(text):
    assert step(text) is None


def test_other_lines_with_a_step_do_not_disturb_it():
    assert step("starting at step 101\nstep 110 loss 1\nsaved step 100\neval step 3\nstep 120 loss 1\n") == 120


def test_keras_with_one_line_an_epoch_a_single_epoch_or_an_unknown_length():
    assert step("Epoch 1/9\n100/100 - 2s - 20ms/step - loss: 1\nEpoch 2/9\n100/100 - 1s - 9ms/step - loss: 1\n") == 200
    assert step("Epoch 1/9\n\r     45/Unknown \x1b[1m1s\x1b[0m 9ms/step - loss: 1") == 45
    assert step(f"Epoch 3/3\n{keras3(5)}") == 205
    assert step(keras3(50) + keras3(100) + "".join(keras3(n, 20) for n in range(1, 21))) == 100


def test_a_step_within_an_epoch_is_added_up_and_a_global_one_is_not():
    def lines(*pairs):
        return "".join(f"Epoch [{epoch}/5], Step [{count}/600], Loss: 0.1\n" for epoch, count in pairs)

    assert step(lines((1, 300), (1, 600), (2, 100))) == 700
    assert step(lines((1, 100), (1, 200), (2, 300))) == 300


def test_a_pattern_of_the_users_is_all_that_is_read():
    assert step("step 1 loss\nUpdate 1,200 done\nstep 2 loss\n", pattern=r"Update ([\d,]+)") == 1200
    assert step("Update many\n", pattern=r"Update (\w+)|x") is None
    assert step("".join(f"Update {n}\n" for n in (1, 2, 50, 1, 2)), pattern=r"Update (\d+)") == 2


@pytest.mark.parametrize("tool", TOOLS)
def test_a_tools_step_is_followed_through_its_evaluations_and_a_restart(task, tool):
    offset = tool in (outputs.torchvision, outputs.timm)
    task.run(tool(1, 130))
    assert task.step == 130 - offset
    task.restart()
    task.run(tool(121, 170))
    assert (task.step, task.timeline.events[0].steps_lost) == (170 - offset, 10)
    assert task.longest_silence < 3


def test_a_second_bar_does_not_lose_the_step_even_if_no_loss_is_printed(task):
    task.print(*(tqdm(n, 250) for n in range(51)), *inner_bar(20), *(tqdm(n, 250) for n in range(51, 61)))
    assert task.step == 60


def test_a_bar_that_names_no_epoch_is_added_up_only_until_a_restart(task):
    for _ in range(2):
        task.print(*bar(100), "loss 0.5\n", *bar(20))
    task.print(*bar(100)[:31])
    assert task.step == 230
    task.restart()
    task.print(*bar(100)[:31])
    assert task.step is None and task.timeline.expects_steps()


def test_a_resumed_bar_that_counts_only_what_is_left_gives_no_step(task):
    task.print(*bar(250, title="Training: ")[:211])
    assert task.step == 210
    for _ in range(2):
        task.restart()
        task.run(beside(bar(50, title="Training: ")[1:], None))
        assert task.step is task.timeline.goodput() is None
    assert not task.warnings


def test_a_bar_that_goes_on_to_a_new_total_keeps_its_step_and_epochs_of_a_new_length_do_not(task):
    task.print(*bar(250, title="Training: ")[:211])
    task.restart()
    task.print(tqdm(0, 500, "Training: "), tqdm(201, 500, "Training: "), tqdm(202, 500, "Training: "))
    assert task.step == 202
    task.restart()
    task.run(outputs.keras(1, 90))
    task.restart()
    task.print("Epoch 3/99\n", keras3(1, 20), keras3(2, 20))
    assert task.step is None


@pytest.mark.parametrize(
    "files",
    [bar(500), [*bar(500)[:300], "\n"], [*bar(500)[:499], f"\r{' ' * 40}\r"], [keras3(n, 20) for n in range(1, 21)]],
    ids=["finished", "left early", "wiped", "evaluate"],
)
def test_a_bar_that_has_ended_before_a_silent_training_makes_no_stall(task, files):
    task.print(*files, pace=0.01)
    task.wait(600)
    task.restart()
    task.wait(600)
    assert task.longest_silence < 1


@pytest.mark.parametrize(
    "line",
    [
        "Train Epoch: 1 [{n}/1920]\tLoss: 0.5\n",
        "{{'loss': '0.{n}', 'epoch': '0.25'}}\n",
        "Update {n} | reward 3.5\n",
        "generated {n} samples\n",
        "\r{n}it [00:02, 20.05it/s]",
        "\rMap:  50%|#####     | {n}/1920 [00:02<00:02, 22.84 examples/s]",
        "\r 50%|#####     | 1.{n}G/2.00G [00:02<00:02, 145MB/s]",
        "\rEpoch 0/9  ━━━━━━╺━━━━━ {n}/1920 0:00:02 • 0:00:09 20.05it/s v_num: 0.000\n",
        "eval step {n}\n",
    ],
)
@pytest.mark.parametrize("before", [bar(500), [text for text, _ in plain(1, 50)]], ids=["files", "steps"])
def test_work_in_a_form_that_gives_no_step_is_no_stall(task, before, line):
    task.print(*before, pace=0.01)
    task.print(*(line.format(n=n) for n in range(64, 1920, 64)), pace=1)
    assert task.longest_silence < 3 and task.step in (None, 50)


def test_a_count_that_goes_back_is_followed_and_its_steps_are_repeated(task):
    task.run(plain(1, 100) + plain(81, 120))
    assert task.step == 120 and task.longest_silence < 1
    seconds = task.timeline.goodput().seconds
    assert (seconds["kept"], seconds["repeated"]) == (pytest.approx(60, abs=1), pytest.approx(10, abs=1))


@pytest.mark.parametrize("stray", ["the teacher has global_step=90000, loss 0.1", "step 90000 loss 0.1", "step 3 loss"])
def test_a_stray_line_does_not_replace_the_step(task, stray):
    for first in (1, 61):
        task.run([*plain(first, first + 59), (f"{stray}\n", first + 59)])
        assert task.step == first + 59


def test_processes_that_print_at_their_own_pace_are_not_taken_for_one_that_goes_back(task):
    for n in range(2, 100, 2):
        task.print(f"[rank 0] step {n} loss 1\n[rank 0] step {n + 1} loss 1\n[rank 1] step {n // 2} loss 1\n")
    assert (task.step, task.timeline.goodput().seconds["repeated"]) == (99, 0)


@pytest.mark.parametrize("pids", [(ENDED, LIVE), (ENDED, ALSO_ENDED), (LIVE, LIVE)])
def test_a_second_stage_that_calls_step_from_1_is_not_stalled_and_loses_nothing(task, pids):
    task.call(pids[0], 1, 300, pace=0.1)
    task.call(pids[1], 1, 60)
    assert task.step == 60 and task.longest_silence < 1
    task.restart()
    task.call(pids[1], 61, 80)
    assert (task.step, task.timeline.events[0].steps_lost, task.warnings) == (80, 0, [])
    seconds = task.timeline.goodput().seconds
    assert (seconds["kept"], seconds["repeated"]) == (pytest.approx(70, abs=1.5), 0)


def test_a_stop_between_two_stages_loses_nothing(task):
    task.call(os.getppid(), 1, 50)
    task.restart()
    task.call(LIVE, 1, 5)
    assert (task.step, task.warnings, task.timeline.goodput().seconds["repeated"]) == (5, [], 0)


@pytest.mark.parametrize("pid", [ENDED, LIVE], ids=["ended", "live"])
def test_a_later_stage_may_print_its_steps_instead(task, pid):
    for n in range(1, 101):
        task.print(f"step {n} loss 0.5\n", pace=0)
        task.call(pid, n, n)
    task.print(*(text for text, _ in plain(1, 40)))
    assert (task.step, task.timeline.progress().source) == (40, "output") and task.longest_silence < 1


def test_a_second_fit_with_epochs_of_another_length_keeps_the_time_of_the_first(task):
    task.run(outputs.keras(1, 39, 40))
    task.print("\n", *(text for text, _ in outputs.keras(1, 19, 20)))
    assert (task.step, task.timeline.goodput().seconds["kept"]) == (19, pytest.approx(29, abs=2))


def test_a_fault_of_the_reader_ends_nothing(task, monkeypatch, capsys):
    task.run(plain(1, 5))
    with monkeypatch.context() as patch:
        patch.setattr(Reader, "read", lambda *_: 1 / 0)
        task.print(*["step 6 loss 1\n"] * 20)
    task.run(plain(7, 9))
    assert task.step == 9 and task.longest_silence < 1
    assert capsys.readouterr().err.count("could not be read") == 1
    task.start()


def test_other_work_is_not_taken_for_a_step(task):
    task.run(plain(1, 5))
    last = task.monitor.last
    task.print(*bar(5, title="Writing model shards: "))
    assert task.monitor.last == last
    task.run(plain(6, 6))
    assert task.monitor.last != last


@pytest.mark.parametrize("heartbeat", HEARTBEATS)
@pytest.mark.parametrize("tool", [plain, outputs.trainer, outputs.keras])
def test_a_hang_is_noticed_while_a_thread_prints_a_heartbeat(task, tool, heartbeat):
    task.run(tool(1, 45))
    task.print(*(heartbeat.format(n=n) + "\n" for n in range(60)), pace=1, stream=2)
    assert task.timeline.expects_steps() and task.silence > 58


def test_a_count_that_has_run_beside_the_steps_is_a_heartbeat_whatever_its_words(task):
    for n in range(1, 71):
        task.print(f"step {n} loss 1\n" * (n <= 10) + f"lub dub {n}\n", pace=1)
    assert task.silence > 58


def test_a_hang_is_noticed_in_a_bar_with_no_title_that_is_drawn_again_and_again(task):
    task.print(*bar(100)[:30], *(tqdm(29, elapsed=f"00:{n:02}") + "alive\n" * (n % 2) for n in range(60)), pace=1)
    assert task.timeline.expects_steps() and task.silence > 58


@pytest.mark.parametrize("seed", range(14))
def test_in_any_mix_the_step_is_true_or_unknown_and_only_the_hang_is_a_stall(task, seed):
    chance = random.Random(seed)
    tool, length, first = TOOLS[seed % len(TOOLS)], chance.randrange(15, 50), 1
    heartbeat = chance.choice(HEARTBEATS[:2] + HEARTBEATS[3:6])
    strays = ["the teacher has global_step=90000, loss 0.1\n", "saved step 7\n", "Step 2: warm the cache\n"]
    for _ in range(3):
        files = bar(chance.randrange(60, 90), title=chance.choice(["", "Loading: "]))
        task.print(*files * chance.randrange(2), pace=0.01)
        last, before = first + length + chance.randrange(5, 30), task.step
        for index, (text, true) in enumerate(tool(first, last, length)):
            data, cut = text.encode(), chance.randrange(len(text))
            task.monitor.see(1, data[:cut])
            task.monitor.see(2, heartbeat.format(n=index % 60).encode() + b"\n")
            task.monitor.see(1, data[cut:])
            task.print(chance.choice(strays) * (chance.random() < 0.05), pace=chance.uniform(0.05, 1), stream=2)
            assert task.step in (None, true, before), text
        assert task.step == true and task.longest_silence < 5
        task.print(*(heartbeat.format(n=n) + "\n" for n in range(30)), pace=1, stream=2)
        assert task.timeline.expects_steps() and task.silence > 28
        task.restart()
        first, task.longest_silence = last - chance.randrange(4), 0


@given(st.lists(st.binary(max_size=20).map(lambda noise: re.sub(rb"[a-zA-Z]", b"", noise))), st.integers(1, 40))
def test_neither_noise_nor_where_the_output_is_cut_changes_the_step(noises, size):
    text = b"".join(noise + b"\nstep %d loss 1\n" % (1000 + n) for n, noise in enumerate([b"", *noises]))
    reader = Reader({})
    for start in range(0, len(text), size):
        reader.feed(1, text[start : start + size], 1000)
        reader.feed(2, b"step 9", 1000)
    assert reader.report(1000).step == 1000 + len(noises)


@pytest.mark.parametrize("seed", range(6))
def test_no_jumble_of_counts_breaks_the_reader_or_the_goodput(task, seed):
    chance = random.Random(seed)
    forms = [
        lambda n, total, epoch: tqdm(n, total, chance.choice(["", "train ", f"Epoch {epoch}: "])),
        lambda n, total, epoch: f"\nEpoch {epoch}/3\n" * chance.randrange(2) + keras3(n, total),
        lambda n, total, epoch: f"\nepoch {epoch} step {n}/{total} loss 1\n",
        lambda n, total, epoch: f"\n{chance.choice(['', 'global_'])}step {n * 100**epoch} loss 1\n",
    ]
    for _ in range(8):
        for form in chance.choices(forms[seed % 2 :: seed % 3 + 1], k=60):
            task.print(form(chance.randrange(7), chance.choice([4, 6]), chance.randrange(3)), pace=chance.random())
            if goodput := task.timeline.goodput():
                assert sum(goodput.seconds.values()) <= task.clock.now - 1000 + 1
        task.restart()
    assert len(to_json([task.timeline, task.timeline.events])) < 10_000


@pytest.mark.parametrize("pattern", ["", r"step (\d+) loss"])
@pytest.mark.parametrize(
    ("noise", "is_known"),
    [("", True), ("x\n" * 50, True), ("x" * 999 + "\n", True), ("step up: loss\n" * 9, False)],
    ids=["steps", "short lines", "long lines", "like steps"],
)
def test_a_flood_is_skimmed_and_its_step_is_true_or_unknown(task, monkeypatch, pattern, noise, is_known):
    task, read, decode = Task(task.clock, pattern), [], output_lines.decode
    monkeypatch.setattr(output_lines, "decode", lambda raw, is_whole=True: read.append(1) or decode(raw, is_whole))
    for first in range(1, 10_000, 1000):
        task.print("".join(f"step {n} loss 1\n{noise}" for n in range(first, first + 1000)), pace=0.001)
        assert task.step == first + 999 or (task.step is None and not is_known)
    assert len(read) < output_lines.LINES_AT_ONCE + 200 and task.silence < 0.002
    task.run(plain(10_001, 10_003))
    assert task.step == 10_003


def test_epochs_that_a_flood_has_hidden_do_not_give_a_wrong_step(task):
    texts = [text for text, _ in outputs.keras(1, 8000, 16)]
    steps = [true for _, true in outputs.keras(1, 8000, 16)]
    for end in range(997, len(texts), 997):
        task.print("".join(texts[end - 997 : end]), pace=0.001)
        assert task.step in (None, steps[end - 1])


def test_a_hang_is_noticed_in_a_flood(task):
    task.run(plain(1, 5))
    task.print(*["nothing to read\n" * 10**4] * 10, pace=0.1)
    assert task.silence > 1


def test_what_the_reader_remembers_is_bounded():
    reader, chance = Reader({}), random.Random(0)
    for now in range(700):
        word = "".join(chance.choices("bcdfg", k=12))
        reader.feed(1, f"{word} step {now} loss 1\n{word} {now}\n{'x' * 2000}".encode(), now)
    assert len(reader.counts) <= 50 and len(reader.activity.named) + len(reader.activity.unnamed) < 1010
    assert len(reader.splitter.streams[1].unfinished) <= 1000
    for _ in range(8):
        reader.feed(1, b"x\n" * 2**17, 2000)
    assert len(reader.splitter.streams[1].backlog) <= 2**19
