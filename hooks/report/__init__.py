"""Profiles in, verdict out. It knows nothing of Kubernetes. docs/reference/verdict.md gives the rules and the JSON.

    verdict.make_verdict(files)          the verdict, as a dict, from (file name, function that returns its bytes) pairs
    verdict.files_in(folder)             those pairs, for a session's folder
    comparison.compare(now, before)      what got slower or faster between two verdicts, as a dict
    text.render(verdict or comparison)   either of them, for a terminal or a log

`basis`, `comparison` and `text` need no protobuf.
One file is in memory at a time: events.py reads it, and worker.py sums it up.
"""

REQUIRES = "report"
