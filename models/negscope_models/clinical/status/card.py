"""The status classifier's part of the model card."""

from collections.abc import Sequence

from negscope_core.model import Model
from negscope_models.clinical.status.corpora import PUBLIC_SOURCES, StatusDocument
from negscope_models.clinical.status.scores import build_score_table

HEADING = "## The status classifier"
_TEMPLATE = """\
{heading}

It gives each mention its [status](../../../docs/mentions.md) from the words around it and the annotations
above. [Architecture](../../../docs/architecture.md#the-status-classifier) describes the network.

It is trained on these mentions, all model-labelled. [labels/](labels) has the guidelines, and credits each
source of outside text.

- {public_count:,} in public text: MTSamples, ACI-Bench, MEDEC, PriMock57, ROCO, TCGA and VAERS.
- {invented_count:,} in invented hospital notes (`invented` below).
- {marked_count:,} in the invented text of [status_text/](status_text) (`marked`): case reports, radiology,
  injury narratives, examinations, typed notes and difficult constructions.
- Text generated from [templates](status/grammar.txt), and weak labels from the scope corpora.

Its frozen word vectors are derived from the input embeddings of
[all-MiniLM-L12-v2](https://huggingface.co/sentence-transformers/all-MiniLM-L12-v2) (Apache-2.0). Names from
the Disease and Symptom Ontologies and ICD-10-CM extend its vocabulary.

{table}

These documents were not trained on: an eighth of those with natural frequencies, and `dev-*.marked`. The
calibration is fitted on them, and their errors were read to choose settings and write training text, so the
figures are a little optimistic. [Accuracy](../../../docs/accuracy.md) has scores on sources left out.

The command under Rebuild trains it too. To rebuild it alone, install the `status` extra and run this,
which took 58 minutes on two slow cores. `--leave-out SOURCE... --output DIRECTORY` tests transfer.

```sh
python -m negscope_models.clinical.status.recipe DATA
```
"""


def render_card_section(model: Model, documents: Sequence[StatusDocument]) -> str:
    def count_labels(*sources: str) -> int:
        return sum(
            len(item.labels) for item in documents if item.source in sources and not item.is_development
        )

    development = [document for document in documents if document.is_development]
    return _TEMPLATE.format(
        heading=HEADING,
        public_count=count_labels(*PUBLIC_SOURCES),
        invented_count=count_labels("invented"),
        marked_count=count_labels("marked"),
        table=build_score_table("Development split", model, development).to_markdown(),
    )
