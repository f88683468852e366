from importlib.resources import files

import pytest

from negscope_core.corpora.marked import parse_marked
from negscope_core.data.records import Annotation
from negscope_core.errors import InputError
from tests.core.samples import parse_examples, slice_spans

CONTENT = """\
# Two snippets.
kind N negation

> Pneumothorax is not seen. No effusion
> or edema.
N [Pneumothorax] is {not} seen
N {No} [effusion] or [edema]

> Lungs clear.
"""


def parse_labels(content):
    return [(document.text, document.annotations) for document in parse_marked(content, "films")]


def test_parse_marked_uses_line_number_as_id():
    first, second = parse_marked(CONTENT, "films")
    assert (first.id, first.text) == ("films-4", "Pneumothorax is not seen. No effusion\nor edema.")
    assert first.annotations == [
        Annotation("negation", ((16, 19),), (0, 24), ((0, 12),)),
        Annotation("negation", ((26, 28),), (26, 46), ((29, 37), (41, 46))),
    ]
    assert (second.id, second.text, second.annotations) == ("films-9", "Lungs clear.", [])


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("\n", "\r\n"),
        ("\n", "\r"),
        ("\n\n", "\n \n\n"),
        ("\nN ", "\nn\t"),
        ("\nN ", "\n  N "),
        ("> ", ">"),
        ("]\n\n", "] \n"),
        ("# ", "  # "),
    ],
)
def test_parse_marked_ignores_line_ends_and_spacing(old, new):
    assert parse_labels(CONTENT.replace(old, new)) == parse_labels(CONTENT)


def test_parse_marked_keeps_empty_lines_and_indentation():
    assert parse_examples("> Denies:\n>\n>   fever")[0].text == "Denies:\n\n  fever"


@pytest.mark.parametrize(
    ("content", "cue", "targets"),
    [
        ("> neither hot nor red\nN {neither} [hot] {nor} [red]", ["neither", "nor"], ["hot", "red"]),
        ("> is afebrile\nN {a}[febrile]", ["a"], ["febrile"]),
        ("> [ ] rash (a+b)\nN {\\[ \\]} [rash (a+b)]", ["[ ]"], ["rash (a+b)"]),
        ("> 😀 not\xa0sure\nU {not sure}", ["not\xa0sure"], []),
        ("> no red rash\nN { no } [ red rash ]", ["no"], ["red rash"]),
    ],
)
def test_parse_marked_reads_cues_and_targets(content, cue, targets):
    (document,) = parse_examples(content)
    (actual,) = document.annotations
    assert (slice_spans(document.text, actual.cue), slice_spans(document.text, actual.targets)) == (
        cue,
        targets,
    )


def test_parse_marked_matches_first_unused_occurrence():
    (document,) = parse_examples(
        "> piano rash, no rashes, no rash, no rash\nN {no} [rash]\nN {no} [rash]\nU {no} [rash]"
    )
    assert [actual.scope[0] for actual in document.annotations] == [23, 32, 23]


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ("> no rash\nN {no} [fever]", "does not occur"),
        ("> no rash\nN no [rash]", "needs a {cue}"),
        ("> no rash\nN {no [rash]", "pair up"),
        ("> no rash\nN [{no} rash]", "pair up"),
        ("> no rash\nN {}no [rash]", "empty"),
        ("> no rash\nN {no} [ ]rash", "empty"),
        ("> no rash\nX {no} [rash]", "expected"),
        ("> no rash\nand no fever", "expected"),
        ("\nN {no} [rash]", "below a text"),
    ],
)
def test_parse_marked_reports_line_number_without_text(lines, cause):
    with pytest.raises(InputError, match=f"films, line 3: .*{cause}") as refusal:
        parse_labels(f"kind N negation\n{lines}")
    assert "rash" not in str(refusal.value)


def test_parse_marked_reads_shipped_training_text():
    paths = list((files("negscope_models") / "clinical/text").iterdir())
    assert paths
    for path in paths:
        assert any(annotations for _, annotations in parse_labels(path.read_text("utf-8"))), path.name
