"""Which step the launcher reads from which output."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hooks.training.progress import Reader


def read(text, memo=None, pattern=None):
    reader = Reader(memo or {})
    reader.pattern = pattern and re.compile(pattern)
    reader.feed(1, text.encode())
    return reader.report()


def step(text, **options):
    return (read(text, **options) or {}).get("step")


def keras3(count, total=100):
    bar = "\x1b[32m━━━\x1b[0m\x1b[37m━━\x1b[0m"
    return f"\b\b\b\r\x1b[1m{count:3}/{total}\x1b[0m {bar} \x1b[1m2s\x1b[0m 9ms/step - loss: 0.3"


def tf_keras(count, total=100):
    return f"\b\b\b\r{count:3}/{total} [===>......] - ETA: 1s - loss: 0.3"


def tqdm(title, count, total=100, unit="it"):
    return f"\r{title}{100 * count // total:3}%|███▌  | {count}/{total} [00:02<00:02, 20.05{unit}/s]"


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
        tqdm("Downloading: ", 1) + tqdm("Downloading: ", 2),
        tqdm("", 1, unit="B") + tqdm("", 2, unit="B"),
        tqdm("", 1) + tqdm("", 2) + tqdm("", 1, 20) + tqdm("", 2, 20),
        "\rstep 1\rstep 2 \rstep 9 \rstep 3\r",
    ],
)
def test_where_it_cannot_tell_the_step_is_unknown(text):
    assert step(text) is None


def test_other_lines_with_a_step_do_not_disturb_it():
    text = "starting at step 101\nstep 110 loss 1\nsaved step 100\neval step 3\nstep 120 loss 1\neval step 4\n"
    report = read(text)
    assert (report["first"], report["step"]) == (110, 120)


@pytest.mark.parametrize("bar", [keras3, tf_keras])
def test_a_keras_bar_counts_across_epochs_and_not_through_an_evaluation(bar):
    text = f"Epoch 1/3\n{bar(50)}{bar(100)}\nEpoch 2/3\n{bar(1)}{bar(45)}"
    assert step(text) == 145
    assert step(f"{text}{bar(100)}\n{bar(3, 20)}{bar(20, 20)}\n") == 200
    assert step(f"Epoch 3/3\n{bar(5)}") == 205


def test_keras_with_one_line_an_epoch_or_an_unknown_length():
    assert step("Epoch 1/9\n100/100 - 2s - 20ms/step - loss: 1\nEpoch 2/9\n100/100 - 1s - 9ms/step - loss: 1\n") == 200
    assert step("Epoch 1/9\n\r     45/Unknown \x1b[1m1s\x1b[0m 9ms/step - loss: 1") == 45


@pytest.mark.parametrize("first", [0, 1])
def test_a_tqdm_bar_counts_across_epochs_and_restarts(first):
    def epoch(number, *counts):
        return "".join(tqdm(f"Epoch {first + number}: ", count) for count in counts)

    report = read(epoch(0, 0, 100) + tqdm("Validation: ", 5, 9) + "\n" + epoch(1, 0, 45))
    assert report["step"] == 145
    assert step(epoch(4, 0, 7), memo=report["memo"]) == 407


def test_a_bar_that_names_no_epoch_is_counted_only_until_a_restart():
    report = read("".join(tqdm("", count) for count in (0, 100, 0, 100, 0, 30)))
    assert report["step"] == 230
    assert step(tqdm("", 0) + tqdm("", 5), memo=report["memo"]) is None


def test_a_step_within_an_epoch_is_added_up_and_a_global_one_is_not():
    def lines(*pairs):
        return "".join(f"Epoch [{epoch}/5], Step [{count}/600], Loss: 0.1\n" for epoch, count in pairs)

    assert step(lines((1, 300), (1, 600), (2, 100))) == 700
    assert step(lines((1, 100), (1, 200), (2, 300))) == 300


def test_a_pattern_of_the_users_is_all_that_is_read():
    assert step("step 1 loss\nUpdate 1,200 done\nstep 2 loss\n", pattern=r"Update ([\d,]+)") == 1200
    assert step("Update many\n", pattern=r"Update (\w+)|x") is None


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.lists(st.binary(max_size=20).map(lambda noise: re.sub(rb"[a-zA-Z]", b"", noise))), st.integers(1, 40))
def test_neither_noise_nor_where_the_output_is_cut_changes_the_step(noises, size):
    text = b"".join(noise + b"\nstep %d loss 1\n" % (1000 + n) for n, noise in enumerate([b"", *noises]))
    reader = Reader({})
    for start in range(0, len(text), size):
        reader.feed(1, text[start : start + size])
        reader.feed(2, b"step 9")
    assert reader.report()["step"] == 1000 + len(noises)
