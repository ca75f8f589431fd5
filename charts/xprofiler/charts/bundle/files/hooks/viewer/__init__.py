"""What runs beside TensorBoard and the gateway. Only a key for Cloud Storage needs a library.

    browser -> gateway (nginx: password, cache) -> keeper -> TensorBoard

`keeper` starts up. A request then passes through these modules once, in this order:

    server     reads it off the socket
    dispatch   answers the probes and the gateway's questions, and leads any other request through the rest
    routes     reads the URL as TensorBoard will, and refuses what would reach outside the logdir
    catalog    finds its session, in a `folder` or a `bucket`
    keys       names the answer, for the gateway's cache
    converter  works out what the page `needs`, and has XProf read the files
    turns      makes it wait for its session and for `memory`, and counts its `setbacks`
    web        asks TensorBoard
    frontend   adds the chart's scripts to XProf's pages

A request for the report page goes from `keys` to these instead:

    report     chooses the page
    verdicts   takes one of the `turns`, and asks the `judge`, a process in TensorBoard's container
    pages      writes the HTML, inside `layout`

On the way back, `keys` marks the answer as one to keep, and `dispatch` turns any error into a status.

`companion` runs `prewarm` and `metrics` beside nginx. `preflight` and `check` run in pods of their own.
"""
