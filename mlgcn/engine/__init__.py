"""The one engine behind the estimators, the commands and the runner.

A `recipe` says what to fit, and a `problem` to which rows. `prepare` transforms those rows, once.
`plan` chooses padding, batches and compiler effort. `run` fits, and `predict` scores new rows.
"""
