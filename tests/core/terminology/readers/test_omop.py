import csv
import io

import pytest

from negscope_core.terminology.concepts import Concept
from negscope_core.terminology.terms import read_terms
from tests.core.terminology.matching import find_codes

TABLES = {
    "CONCEPT.csv": [
        "concept_id|concept_name|domain_id|vocabulary_id|concept_class_id|standard_concept|concept_code"
        "|valid_start_date|valid_end_date|invalid_reason",
        "1|Fever|Condition|SNOMED|Clinical Finding|S|386661006|19700101|20991231|",
        '2|"Drug" fever, acute|Condition|SNOMED|Disorder|S|95908009|19700101|20991231|',
        "3|Aspirin|Drug|RxNorm|Ingredient|S|1191|19700101|20991231|",
        "4|Fever|Condition|ICD10CM|4-char billing code||R50.9|19700101|20991231|",
        "5|Ague|Condition|SNOMED|Disorder|S|1|19700101|20100101|D",
    ],
    "CONCEPT_SYNONYM.csv": [
        "concept_id|concept_synonym_name|language_concept_id",
        *("1|Pyrexia|4180186", "1|Fiebre|4182511", "2|Medication reaction|4180186", "3|ASA|4180186"),
    ],
    "CONCEPT_ANCESTOR.csv": [
        "ancestor_concept_id|descendant_concept_id|min_levels_of_separation|max_levels_of_separation",
        *("1|1|0|0", "1|2|1|1"),
    ],
}
TEXT = "fever, pyrexia, fiebre, aspirin, ASA, ague, medication reaction"


def format_athena_table(rows):
    return "".join(row.replace("|", "\t") + "\n" for row in rows)


def format_csv_table(rows):
    stream = io.StringIO()
    csv.writer(stream).writerows(row.split("|") for row in rows)
    return stream.getvalue()


@pytest.mark.parametrize("format_table", [format_athena_table, format_csv_table])
def test_read_concept_table_keeps_standard_conditions(write_file, tmp_path, format_table):
    for name, rows in TABLES.items():
        write_file(name, format_table(rows))
    assert find_codes(tmp_path / "CONCEPT.csv", TEXT) == find_codes(tmp_path, TEXT) == ["1", "1", "2"]
    terms = read_terms(tmp_path, "386661006")
    assert find_codes(terms, TEXT) == ["1", "1", "1"]
    assert list(terms.iter_concepts()) == [Concept("1", "Fever", ("SNOMED:386661006",))]


def test_read_terms_keeps_every_row_of_renamed_extract(write_file):
    assert find_codes(write_file("drugs.csv", format_csv_table(TABLES["CONCEPT.csv"])), "aspirin") == ["3"]
