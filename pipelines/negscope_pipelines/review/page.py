"""The review page: one offline HTML file that holds a sheet and the notes that it refers to."""

import base64
import hashlib
import json
from collections.abc import Sequence
from importlib.resources import files

import jinja2
from markupsafe import Markup

from negscope_core.corpora.sheet_format import COLUMNS, FORMULA_PATTERN, LINE_BREAK_MARK, encode_text
from negscope_pipelines.review.items import CONTEXT_SIZE, EXCERPT_SIZE, ReviewItem

MAX_LISTED_CONCEPTS = 500  # of a larger terminology, only the sampled concepts are offered
# By status: its key, and a summary of the labelling guidelines.
STATUS_HELP = {
    "present": ("p", "Has it in this episode of care"),
    "historical": ("h", "In the history before this episode"),
    "resolved": ("r", "Had it, and the note says it is over"),
    "negated": ("n", "Denied, absent, ruled out or not done"),
    "uncertain": ("u", "Suspected, or being looked for"),
    "hypothetical": ("c", "Conditional, future, a risk or prevention"),
    "other_person": ("f", "About family or someone else"),
    "other_person_negated": ("x", "Denied of family or someone else"),
    "generic": ("g", "A name, education, or another sense"),
}


def render_page(items: Sequence[ReviewItem], name: str, concepts: Sequence[str]) -> str:
    """`name` is the title, and the stem of the saved sheet. `concepts` are offered for missed findings."""
    passages = {passage: index for index, passage in enumerate(dict.fromkeys(item.passage for item in items))}
    content = {
        "name": name,
        "concepts": list(map(encode_text, concepts)) if len(concepts) <= MAX_LISTED_CONCEPTS else [],
        "columns": COLUMNS,
        "formulaPattern": FORMULA_PATTERN,
        "lineBreakMark": LINE_BREAK_MARK,
        "contextSizes": {"excerpt": EXCERPT_SIZE, "context": CONTEXT_SIZE},
        "passages": [{"text": passage.text, "offset": passage.offset} for passage in passages],
        "items": [
            [passages[item.passage], item.span, [item.cells[key] for key in COLUMNS]] for item in items
        ],
    }
    data = json.dumps(content, separators=(",", ":")).replace("<", "\\u003c")
    script = _read_asset("sheet.js") + _read_asset("page.js")
    template = jinja2.Template(_read_asset("page.html"), autoescape=True, undefined=jinja2.StrictUndefined)
    return template.render(
        name=name,
        statuses=STATUS_HELP,
        data=Markup(data),
        storage_id=hashlib.sha256(data.encode()).hexdigest()[:16],
        style=Markup(_read_asset("page.css")),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _read_asset(name: str) -> str:
    return files(__package__).joinpath("templates", name).read_text(encoding="utf-8")
