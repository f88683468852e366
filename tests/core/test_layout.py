"""The shipped clinical model on plain layouts. In each case `<words|flags>` is a mention and its flags."""

import re
import textwrap

import pytest

from negscope_core.data.records import FLAG_BY_KIND
from tests.core.samples import get_flags

FLAG_OF_LETTER = dict(zip("NUHCF", FLAG_BY_KIND.values(), strict=True))
MENTION = re.compile(r"<([^|]+)\|(\w*)>")

CASES = {
    "family section": "Family history: <glaucoma|F>, <gout|F>.\nExam: <wheeze|> at both bases.",
    "past section": "PAST MEDICAL HISTORY\n<Gout|H>\n<Shingles|H>\n\nASSESSMENT\n<Cellulitis|> of the shin.",
    "precautions section": "Has <otitis|>.\nReturn precautions: <drowsiness|C>, <neck stiffness|C>.",
    "cue inside a section": "Family history: no <epilepsy|NF>.\nPlan: treat the <migraine|>.",
    "cue heading over bullets": "Denies:\n- <itching|N>\n- <jaundice|N>\nReports:\n- <bloating|>",
    "cue heading over numbers": "Negative for:\n1. <Tremor|N>\n2. <Vertigo|N>\n\nShe has <tinnitus|>.",
    "cue heading on one line": "Pertinent negatives: <hoarseness|N>, <earache|N>.\nPositives: <sneezing|>.",
    "fields": "<Dizziness|N>: no\n<Heartburn|>: yes\n<Hiccups|N>: denied",
    "fields on one line": "<Clubbing|N>: absent. <Pallor|>: present.",
    "field of none": "<Complications|N>: None\nFindings: <gallstones|>",
    "answers": "Any <palpitations|N>? No.\nAny <snoring|>? Yes.",
    "answers on their own lines": "Q: Do you get <cramps|N>?\nA: No.\nQ: Do you get <numbness|>?\nA: Yes.",
    "a bracketed aside is no box": "[Hospital days of <fever|> and <cough|>]",
    "bracket boxes": "[x] <Heartburn|>\n[ ] <Vomiting|N>\n[x] <Bloating|>",
    "ballot boxes": "☐ <Wheezing|N>\n☒ <Sneezing|>",
    "yes and no boxes": "<Seizures|N>: [ ] Yes [x] No\n<Asthma|>: [x] Yes [ ] No",
    "dash bullets": "Problems:\n- <anemia|>\n- <insomnia|>\n- <eczema|>",
    "tight dash bullets": "Problems:\n-<anemia|>\n-<insomnia|>\n-<eczema|>",
    "bullet after a negation": "- no <bruising|N>\n- <swelling|> of the wrist",
    "signs": "ROS: +<cough|>, -<fever|N>, -<rash|N>",
    "signs in brackets": "(+) <nausea|> (-) <diarrhea|N>",
    "dash as a pause": "Left knee - <effusion|> and <warmth|>.",
    "wrap in a list": "In the clinic today he denies <headache|N>, <nausea|N>,\n<photophobia|N> or <rash|N>.",
    "wrap after the cue": "The film that was taken on the ward this morning shows no\n<pneumothorax|N>.",
    "wrap in a finding": "He walked in from the car park unaided and he firmly denies <chest\npain|N>.",
    "short lines": "No <fever|N>\n<Cough|> since Monday",
    "Unicode spaces": "No\xa0<chest\u2009pain|N>\u202for\u3000<syncope|N>.\xa0Has\xa0<edema|>.",
    "Unicode punctuation": "She doesn’t have <asthma|N>. Has “bad” <reflux|>.",
    "MIMIC-III masks": "CT on [**2144-3-9**] at [**Hospital1 18**] showed no <abscess|N>. Has <ileus|>.",
    "mask as last word": "No <fever|N>, per Dr. [**Last Name (STitle) 77**]. <Cough|> persists.",
    "MIMIC-IV masks": "Ms. ___ denies <dysuria|N>. Seen on ___ with <flank pain|>.",
}
CHANGES = {
    "as written": str,
    "upper case": str.upper,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
}


def assert_flags(model, case):
    text, spans, expected = "", [], []
    for before, words, letters in zip(*[iter([*MENTION.split(case), "", ""])] * 3, strict=True):
        text += before + words
        if words:
            spans.append((len(text) - len(words), len(text)))
            expected.append((words, {FLAG_OF_LETTER[letter] for letter in letters}))
    mentions = model.annotate(text, spans).mentions
    assert [(text[item["start"] : item["end"]], get_flags(item)) for item in mentions] == expected


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("layout", CASES)
def test_clinical_flags_each_layout(clinical, layout, change):
    assert_flags(clinical, CHANGES[change](CASES[layout]))


@pytest.mark.parametrize("column", range(56, 101, 4))
def test_clinical_flags_are_independent_of_line_width(clinical, column):
    paragraph = (
        "This bus driver has had <heartburn|> after most meals for about a month. He denies <vomiting|N>, "
        "<melena|N>, <dysphagia|N>, <hoarseness|N> or <anorexia|N>. His sister has <colitis|F>. The abdomen "
        "is soft and there is no <guarding|N> or <rebound|N>. There is mild <tenderness|> below the ribs. "
        "This is possibly <gastritis|U>. He will come back to the clinic if he develops <hematemesis|C> or "
        "<jaundice|C>."
    )
    marks = iter(MENTION.finditer(paragraph))
    wrapped = textwrap.fill(MENTION.sub(r"\1", paragraph), column)
    words = "|".join(match[1] for match in MENTION.finditer(paragraph))
    assert_flags(clinical, re.sub(words, lambda _: next(marks)[0], wrapped))
