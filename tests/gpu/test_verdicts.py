"""A healthy run is not blamed, and a planted fault is given its cause and its function."""

import pytest

from hooks.report.verdict import verdict_on_folder

BOTH = [
    ("healthy", "compute", None),
    ("healthy_with_item", "compute", None),
    ("input_in_the_loop", "input", "decode"),
    ("sync", "sync", "log_loss"),
    ("transfer", "transfer", "upload"),
    ("host", "host", "score"),
    ("checkpoint", "checkpoint", "save_state"),
]
CASES = {
    "pytorch": [
        *BOTH,
        ("healthy_graphs", "compute", None),
        ("healthy_transformer", "compute", None),
        ("healthy_convolutions", "compute", None),
        ("input_in_workers", "input", "decode"),
        ("launch", "launch", "row_by_row"),
        ("sync_in_each_layer", "sync", "check_finite"),
        ("recompile", "compile", "crop"),
    ],
    "jax": [*BOTH, ("launch", "launch", "smooth"), ("recompile", "compile", "summarise")],
}


@pytest.mark.parametrize(
    ("framework", "case", "cause", "function"), [(name, *each) for name, cases in CASES.items() for each in cases]
)
def test_verdict(run, record_property, framework, case, cause, function):
    run.begin(framework, f"planted_{framework}.py", case)
    run.go(alone=True)
    slow = fast = run.step_seconds()
    session = run.capture(step_seconds=slow)
    if function:
        run.touch("fixed")
        run.step_seconds()  # a loader has batches from before
        fast = run.step_seconds()
    run.finish()
    verdict = verdict_on_folder(session)
    figures = f"{slow * 1e3:.1f} ms, and {verdict['step_ms']} ms in the capture; gain {verdict['gain']}"
    record_property(f"{framework} {case}", f"{figures}, and measured {slow / fast:.2f}")
    assert (verdict["cause"], (verdict["place"] or {}).get("function")) == (cause, function), verdict["sentence"]
