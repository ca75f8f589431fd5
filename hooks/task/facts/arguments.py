"""A command as the summary and the status may show it. A word is hidden unless it is of a kind that is listed here."""

from __future__ import annotations

import contextlib
import os
import re
import shlex
import shutil
from collections.abc import Container, Sequence
from pathlib import Path

from hooks.program.pipelines import SHELLS

HIDDEN = "***"
KEPT_WORDS, KEPT_CHARACTERS = 60, 200
PART = r"(?:[a-z]{1,16}(?:[A-Z][a-z]{2,12}){0,3}\d{0,3}|\d{1,2})"
NAME = rf"{PART}(?:[-_.]{PART}){{0,7}}"
OPTION = re.compile(rf"--(?:{NAME})?|-[a-zA-Z]|-[a-z]{{2}}")
ASSIGNED = re.compile(rf"((?:--|\+{{0,2}}){NAME}|[A-Z]{{1,12}}(?:_[A-Z]{{1,12}}){{0,5}})=(?!=|$)(.*)", re.DOTALL)
NUMBER = r"[-+]?(?:\d{1,7}|\d{0,7}\.\d{1,10})(?:[eE][-+]?\d{1,2})?[kKMG%]?"
PLAIN = re.compile(rf"\[?{NUMBER}(?:,{NUMBER}){{0,7}}\]?|(?i:true|false|yes|no|on|off|none|null|auto)", re.ASCII)
OF_A_SHELL = re.compile(r"&&|\|\||[;|&<]|\d?>>?|2>&1|\$[A-Z_]{1,30}|cd|exec|export")
VERBS = {"launch", "run", "fit", "train", "test", "eval", "validate", "predict"}  # as a program's first argument
# A plain word could be a password. So one shows only as the value of an option whose name ends in one of these.
SETTINGS = re.compile(
    r"(?:.*[-_.+])?(?:m|model|arch|architecture|backbone|tokenizer|dataset|data|config|split|task|optim|optimizer|opt"
    r"|sched|schedule|scheduler|loss|activation|norm|pooling|init|precision|dtype|device|backend|accelerator|strategy"
    r"|mode|method|algo|algorithm|policy|preset|variant|size|experiment|run|module|out|output)"
    r"(?:[-_.](?:name|or|path|dir|type|id|fn|config))*"
)
PIECE = r"(?:[A-Za-z]{1,20}\d{0,4}|\d{1,8})(?:[A-Za-z]{1,2}\d{0,3})?"
SETTING = re.compile(rf"(?:gs://|s3://|/)?{PIECE}(?:[-_./]{PIECE}){{0,12}}/?", re.ASCII)
NEVER = re.compile(r"(?:pass|password|passwd|pwd|pw|pin|otp|secret|token|key)$", re.IGNORECASE)  # not even a number
QUOTED, READ_CHARACTERS = re.compile(r"""(?<=["'])[\w./-]{1,40}(?=["'])""", re.ASCII), 2**20


def choices_in(command: Sequence[str]) -> set[str]:
    """The words that the command's script has in quotes, as in choices=["adam", "sgd"]."""
    for script in re.findall(r"\S+\.py\b", " ".join(command[:KEPT_WORDS])[: 10 * KEPT_CHARACTERS])[:1]:
        with contextlib.suppress(OSError, ValueError), Path(script).open(errors="replace") as file:
            return set(QUOTED.findall(file.read(READ_CHARACTERS)))
    return set()


def value(text: str, name: str, choices: Container[str]) -> str:
    is_setting = text in choices or (SETTINGS.fullmatch(name.lower()) and SETTING.fullmatch(text))
    is_safe = is_setting or PLAIN.fullmatch(text) or os.path.exists(text)  # noqa: PTH110
    return text if is_safe and not NEVER.search(name) else HIDDEN


def shown(word: str, before: Sequence[str], choices: Container[str], in_a_shell: bool) -> str:
    """`before` are the words before it, as they are shown."""
    previous = before[-1] if before else ""
    option = previous if OPTION.fullmatch(previous) else ""
    if len(word) > 10 * KEPT_CHARACTERS or "\0" in word:
        return HIDDEN
    if option.endswith("c") and not in_a_shell and any(each.rpartition("/")[2] in SHELLS for each in before):
        return shell_line(word)
    if OPTION.fullmatch(word) or (in_a_shell and OF_A_SHELL.fullmatch(word)):
        return word
    if not NEVER.search(option) and (match := ASSIGNED.fullmatch(word)):
        return f"{match[1]}={value(match[2], match[1], choices)}"
    return word if not option and (word in VERBS or shutil.which(word)) else value(word, option, choices)


def shell_line(line: str) -> str:
    try:
        return " ".join(without_secrets(shlex.split(line, comments=True), in_a_shell=True))
    except ValueError:  # a quote is open
        return HIDDEN


def without_secrets(command: Sequence[str], in_a_shell: bool = False) -> list[str]:
    words, choices = list[str](), choices_in(command)
    for word in command[:KEPT_WORDS]:
        text = shown(word, words, choices, in_a_shell)
        words.append(text[:KEPT_CHARACTERS] + "..." * (len(text) > KEPT_CHARACTERS))
    return words + ["..."] * (len(command) > KEPT_WORDS)
