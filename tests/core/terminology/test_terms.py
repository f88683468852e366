import negscope_core
from negscope_core.terminology import term_index
from negscope_core.terminology.concepts import Concept
from negscope_core.terminology.terms import read_terms
from tests.core.terminology.matching import find_entries


def test_terms_give_one_mention_for_each_code(write_file):
    path = write_file("terms.csv", "term,code\nfever,A\nFever,A\nfever,B\nfever,\nfever,B\n")
    assert find_entries(path, "fever") == find_entries(path, "fevers") == [("fever", "A"), ("fever", "B")]
    assert find_entries(["fever", "FEVER", " fever "], "fever") == [("fever", None)]


def test_terms_drop_blank_code_of_coded_term(write_file):
    assert find_entries(write_file("terms.csv", "term,code\nfever,\nfever,A\n"), "fever") == [("fever", "A")]


def test_terms_keep_codes_of_long_list(monkeypatch):
    monkeypatch.setattr(term_index, "_CHUNK_SIZE", 3000)
    terms = {f"finding {number % 97} type{number}": str(number) for number in range(10_000)}
    assert find_entries(terms, ". ".join(list(terms)[::50])) == list(terms.items())[::50]


def test_read_terms_skips_blank_cells_of_data_frame():
    blank = float("nan")
    assert find_entries(["fever", blank, None], "fever, nan, None") == [("fever", None)]
    terms = {"fever": blank, "rash": 271807003}
    assert find_entries(terms, "fever, rash") == [("fever", None), ("rash", "271807003")]


def test_digest_depends_on_content_and_not_layout(write_file):
    digest = read_terms(write_file("terms.csv", "code;term\r\nR50;fever\r\n")).digest
    assert digest == read_terms({"fever": "R50"}).digest != read_terms({"fever": "R51"}).digest
    assert digest != read_terms(write_file("exact.csv", "term,code,match\nfever,R50,exact\n")).digest


def test_iter_concepts_names_codes_and_uncoded_terms(write_file):
    path = write_file("terms.csv", "term,code\nfever,R50\npyrexia,R50\nDVT,thrombosis\nrash,\nRash,\n")
    expected = [Concept("R50", "fever"), Concept("thrombosis", "thrombosis"), Concept(None, "rash")]
    assert list(read_terms(path).iter_concepts()) == expected


def test_concept_codings_omit_unknown_systems():
    assert Concept("DOID:1", "name", ("ICD10CM:I10", "OTHER:1")).get_codings() == [
        ("http://purl.obolibrary.org/obo/doid.owl", "DOID:1"),
        ("http://hl7.org/fhir/sid/icd-10-cm", "I10"),
    ]


def test_model_negates_denied_predicate():
    model = negscope_core.load(terms=["enlarged heart"])
    texts = ["The heart is mildly enlarged.", "The heart is not enlarged."]
    assert [result.mentions[0]["status"] for result in model.annotate_many(texts)] == ["present", "negated"]


def test_terms_returns_each_entry_of_a_long_list():
    entries = [(f'term {index},{{"term":', f"C{index},{{") for index in range(1200)]
    terms = read_terms(dict(entries))
    assert [terms.get_entry(index) for index in range(len(terms))] == entries
