"""`negscope evaluate`."""

from typing import Annotated

from typer import Option

from negscope_core.errors import UsageError
from negscope_pipelines.cli import gold_files, options


def evaluate(
    gold: gold_files.Gold,
    output: options.Output,
    model: options.ModelName = "clinical",
    gold_cues: Annotated[bool, Option("--gold-cues", help="Score scopes given the gold cues.")] = False,
    operator: Annotated[
        list[str] | None, Option(metavar="OP", help="exact, contain(k) or overlap(k,l); repeatable.")
    ] = None,
    pcs2: Annotated[bool, Option("--pcs2", help="Add PCS-2, which runs a part-of-speech tagger.")] = False,
    concepts: options.Concepts = None,
    terms: options.TermsFile = None,
    rules: options.RulesFile = None,
    text_field: gold_files.TextField = None,
    id_field: gold_files.IdField = None,
    keep: options.Keep = None,
    encoding: gold_files.Encoding = None,
    snippets: options.Snippets = False,
    overwrite: options.Overwrite = False,
    dry_run: options.DryRun = False,
    workers: options.Workers = None,
    runner: options.RunnerName = "local",
    scheduler: options.Scheduler = None,
) -> None:
    """Score reviewed sheets, or annotate labelled text and score that. Writes OUT/evaluation.json."""
    from negscope_core.corpora.gold import read_gold
    from negscope_core.evaluate.operators import PAPER_OPERATORS, parse_operator
    from negscope_core.evaluate.printing import format_scores
    from negscope_core.evaluate.review_summary import format_review
    from negscope_core.readers.source import ReadOptions
    from negscope_pipelines.review.evaluation import write_review_evaluation
    from negscope_pipelines.runners.beam_options import split_beam_options

    gold, beam_options = split_beam_options(gold)
    if not gold or not output:
        raise UsageError("give at least one GOLD, and a directory for -o")
    operators = tuple(dict.fromkeys(map(parse_operator, operator or ()))) or PAPER_OPERATORS
    read_options = ReadOptions((text_field or "text",), id_field, options.parse_keep_fields(keep), encoding)
    corpus = read_gold(gold, encoding, text_field, id_field, read_options.keep)
    gold_files.log_corpus_errors(corpus)
    if corpus.sheets:
        if corpus.documents:
            raise UsageError(
                f"{corpus.sheets[0].source} is a review sheet; evaluate it apart from gold files"
            )
        if model != "clinical" or any(
            (terms, concepts, rules, gold_cues, operator, pcs2, dry_run, beam_options)
        ):
            raise UsageError(
                "a review sheet is scored on the statuses that it holds, so it takes only -o, --encoding and "
                "--overwrite; to score another model, annotate with it and draw a new sample"
            )
        print(format_review(write_review_evaluation(corpus.sheets, output, overwrite)))
        return

    from negscope_pipelines import driver
    from negscope_pipelines.config import Job, RunnerOptions
    from negscope_pipelines.model_spec import ModelSpec
    from negscope_pipelines.output.evaluation import write_evaluation
    from negscope_pipelines.output.input_documents import create_gold_source
    from negscope_pipelines.transforms.scorer import Scorer

    if gold_cues and any(document.annotations is None for document in corpus.documents):
        raise UsageError("--gold-cues needs annotations, and some of the gold has only mentions")
    model_spec = ModelSpec(model, terms, rules, concepts=tuple(concepts or ()))
    job = Job(output, model_spec, read_options, snippets, overwrite, gold_cues)
    job = Scorer(operators, pcs2).attach_to_job(job)
    runner_options = RunnerOptions(runner, workers, scheduler, beam_options)
    if dry_run:
        print(driver.describe_plan([create_gold_source(corpus)], job, runner_options))
    elif (result := driver.run_job([create_gold_source(corpus)], job, runner_options)) is not None:
        print(format_scores(write_evaluation(result, job, corpus), operators=bool(operator)))
