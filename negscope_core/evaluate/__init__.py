"""Scores against gold annotations and reviewed samples.

`compare` converts an annotated batch to `Counts`, which are additive; `scores.score` converts those to
figures. `in_process` has `evaluate` and `cross_validate` for use without a pipeline.
"""
