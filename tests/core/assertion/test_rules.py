import pytest
from hypothesis import given

from negscope_core import Model, NegscopeError
from negscope_core.assertion.rules import Rules, read_rules
from negscope_core.data.records import FLAG_BY_KIND, Document
from tests.core.samples import (
    BATCHES,
    FixedClassifier,
    annotate_with_gold,
    find_span,
    get_flags,
    parse_examples,
    slice_spans,
)

RULES = """
[cues]
negation = ["zilch on", "ø"]
none = ["no flow state"]

[sections]
other_person = ["kin review:"]
none = ["PMH", "ward round"]
"""


@pytest.fixture
def parse_rules(tmp_path):
    def read(content, encoding="utf-8"):
        (tmp_path / "site.toml").write_bytes(content.encode(encoding))
        return read_rules(tmp_path / "site.toml", tuple(FLAG_BY_KIND))

    return read


@pytest.fixture
def site_model(clinical, parse_rules):
    return Model(clinical.system, rules=parse_rules(RULES))


def get_mention_flags(model, text, words):
    return get_flags(model.annotate(text, [find_span(text, words)]).mentions[0])


def test_rule_cue_gets_scope_from_model(clinical, site_model):
    text = "Has a cough. ZILCH  on fever or chills. Has a rash."
    assert clinical.annotate(text).annotations == []
    (annotation,) = site_model.annotate(text).annotations
    assert (annotation.kind, annotation.source, slice_spans(text, annotation.cue)) == (
        "negation",
        "rule",
        ["ZILCH  on"],
    )
    assert [get_mention_flags(site_model, text, words) for words in ("cough", "chills", "rash")] == [
        set(),
        {"negated"},
        set(),
    ]


def test_look_alike_removes_only_its_cue(clinical, site_model):
    text = "No flow state. No fever."
    assert len(clinical.annotate(text).annotations) == 2
    assert [annotation.cue for annotation in site_model.annotate(text).annotations] == [((15, 17),)]


def test_rule_cue_replaces_model_cue(clinical, parse_rules):
    model = Model(clinical.system, rules=parse_rules('[cues]\nuncertainty = ["no definite"]'))
    assert [annotation.kind for annotation in model.annotate("No definite fracture.").annotations] == [
        "uncertainty"
    ]


def test_look_alike_overrides_shorter_rule_cue(clinical, parse_rules):
    model = Model(clinical.system, rules=parse_rules('[cues]\nnegation = ["nix"]\nnone = ["nix shampoo"]'))
    assert [annotation.cue for annotation in model.annotate("Nix shampoo used. Nix lice.").annotations] == [
        ((18, 21),)
    ]


def test_rule_headings_override_built_in_headings(site_model):
    text = "Kin review: gout\nWard round: cough\nPMH: asthma"
    assert [get_mention_flags(site_model, text, words) for words in ("gout", "cough", "asthma")] == [
        {"other_person"},
        set(),
        set(),
    ]


def test_rules_apply_to_any_system():
    (record,) = annotate_with_gold(
        parse_examples("> no flow state, no rash\nN {no} [flow state]\nN {no} [rash]"),
        rules=Rules(cues=(("no flow", "none"),)),
    )
    assert [item["cue"] for item in record["annotations"]] == [[[15, 17]]]


@given(texts=BATCHES)
def test_rule_cue_stays_in_scope_across_sentences(clinical, texts):
    model = Model(clinical.system, rules=Rules(cues=(("fever . no", "negation"), ("-", "historical"))))
    texts = [*texts, "A fever. No cough", "-"]
    batch = model.run([Document("", text) for text in texts])
    for text, annotations in zip(
        texts, batch.unpack_annotations(batch.annotations, model.kinds, True), strict=True
    ):
        for annotation in annotations:
            assert all(
                0 <= annotation.scope[0] <= a < b <= annotation.scope[1] <= len(text)
                for a, b in (*annotation.cue, *annotation.targets)
            )


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_read_rules_decodes_windows_files(parse_rules, encoding):
    assert parse_rules(RULES.replace("\n", "\r\n"), encoding) == parse_rules(RULES)


def test_read_rules_accepts_flag_names_and_single_phrase(parse_rules):
    assert parse_rules('[Cues]\nNegated = "nix"') == parse_rules('[cues]\nnegation = ["nix"]')


def test_rules_digest_ignores_comments(parse_rules):
    assert (
        parse_rules(f"# Ward 9\n{RULES}").digest
        == parse_rules(RULES).digest
        != parse_rules(RULES.replace("ø", "0")).digest
    )


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("[cues]\nnegation = [nix]", "not valid TOML.*line 2"),
        ("[cues]\nnegation = [“nix”]", "not valid TOML.*line 2"),
        ('negation = ["nix"]', r"\[cues\]"),
        ('[cue]\nnegation = ["nix"]', r"\[cues\]"),
        ('[cues]\nnegative = ["nix"]', "negative.*use one of negation"),
        ("[cues]\nnegation = [0]", "phrases in quotes"),
        ('[cues]\nnegation = [" "]', "phrases in quotes"),
        ('[cues]\nnegation = ["nix"]\nnone = ["Nix"]', "'Nix'.*negation"),
        ('[sections]\nhistorical = ["kin"]\nother_person = ["kin:"]', "'kin:'.*historical"),
    ],
)
def test_read_rules_names_file_and_cause_of_error(parse_rules, content, cause):
    with pytest.raises(NegscopeError, match=rf"site\.toml.*{cause}"):
        parse_rules(content)


@pytest.mark.parametrize(
    ("text", "predicted", "status", "confidence"),
    [
        ("Zilch on fever.", [], "negated", 1),
        ("Zilch on fever.", ["generic"], "negated", 1),
        ("Zilch on fever.", ["negated", "resolved"], "negated", 1),
        ("Zilch on fever.", ["negated"], "negated", 0.75),
        ("No flow state with fever.", ["negated", "resolved"], "present", 1),
        ("No flow state with fever.", ["generic"], "generic", 0.75),
        ("No flow state. Has fever.", ["negated"], "negated", 0.75),
        ("Kin review: fever", ["generic"], "other_person", 1),
        ("Kin review: fever", ["negated"], "other_person_negated", 1),
        ("PMH: fever", ["historical"], "present", 1),
        ("Ward round: fever", ["hypothetical"], "hypothetical", 0.75),
        ("Family history: fever", [], "present", 0.75),
    ],
)
def test_rules_override_classifier(clinical, parse_rules, text, predicted, status, confidence):
    model = Model(clinical.system, classifier=FixedClassifier(predicted), rules=parse_rules(RULES))
    (mention,) = model.annotate(text, [find_span(text, "fever")]).mentions
    assert (mention["status"], mention["confidence"]) == (status, confidence)
    assert mention["affirmed_probability"] == (mention["affirmed"] if confidence == 1 else 0.25)


def test_rule_headings_get_section_names(site_model):
    text = "Kin review: gout\nWard round: cough\nPMH: asthma"
    result = site_model.annotate(text, [find_span(text, words) for words in ("gout", "cough", "asthma")])
    assert [mention["section"] for mention in result.mentions] == [
        "family_history",
        None,
        "past_medical_history",
    ]
