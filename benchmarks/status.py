"""Score statuses on the development split of `clinical`, which its status classifier was not trained on.

python -m benchmarks.status DATA [--model MODEL] [--whole SOURCE...]
"""

import argparse
from collections.abc import Sequence
from pathlib import Path

import negscope_core
from negscope_core.model import Model
from negscope_models.clinical.status.corpora import load_documents
from negscope_models.clinical.status.scores import build_score_table


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default="clinical")
    parser.add_argument(
        "--whole", nargs="+", help="score all of these sources, for a model trained without them"
    )
    options = parser.parse_args(arguments)
    model = negscope_core.load(options.model)
    documents = [
        document
        for document in load_documents(options.data)
        if (
            document.is_scored and document.source in options.whole
            if options.whole
            else document.is_development
        )
    ]
    print(build_score_table("With the classifier", model, documents).to_markdown(), end="\n\n")
    print(build_score_table("By targets and sections alone", Model(model.system), documents).to_markdown())


if __name__ == "__main__":
    main()
