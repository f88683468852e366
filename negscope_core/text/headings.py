"""The built-in section names, and the headings and subheadings of each."""


def _split_phrases(text: str) -> tuple[str, ...]:
    return tuple(phrase.strip() for phrase in text.split(","))


_HEADING_LISTS = {
    "chief_complaint": """
        chief complaint, chief complaints, chief concern, cc, pc, presenting complaint, presenting problem,
        complaints, reason for visit, reason for admission, reason for consultation, reason for consult,
        reason for referral, reason for call, reason for hospitalization
    """,
    "history_of_present_illness": """
        history of present illness, history of the present illness, history of presenting illness,
        present illness, hpi, history of presenting complaint, history of present complaint, hpc, history, hx,
        interval history, brief history, subjective, presentation, case presentation, current symptoms,
        symptoms, interval events, overnight events, 24 hour events, history of injury
    """,
    "past_medical_history": """
        past medical history, past medical hx, past med hx, past history, past hx, pmh, pmhx, pmedhx, phx,
        p/h, pmh/psh, pmhx/pshx, medical history, medical hx, past medical and surgical history,
        past medical/surgical history, past medical & surgical history, medical and surgical history,
        medical/surgical history, prior history, previous medical history, prior medical history,
        previous history, past psychiatric history, past psych hx, past psych history, past ocular history,
        past cardiac history, past obstetric history, past illnesses, past gynecologic history,
        previous illnesses, childhood illnesses, past problems, prior hospitalizations,
        previous hospitalizations, past hospitalizations, past diagnoses, previous admissions,
        other past medical history, significant past medical history, resolved problems,
        pertinent past medical history, relevant past medical history, past oncologic history,
        background history, past medical problems
    """,
    "past_surgical_history": """
        past surgical history, past surgical hx, past surg hx, surgical history, surgical hx, psh, pshx,
        prior surgeries, previous surgeries, past surgeries, previous operations, past operations,
        prior procedures, previous procedures, past procedures, previous surgical history,
        prior surgical history
    """,
    "family_history": """
        family history, family medical history, family hx, fam hx, famhx, fam history, fhx, fh, f/h, f/hx,
        fmh, fmhx, family health history, family psychiatric history, family psych history,
        family ocular history, family cancer history, family cardiac history, past family history,
        pertinent family history, family h/o, relevant family history, significant family history,
        familial history, family illnesses, family history of, maternal family history,
        paternal family history, family history of illness, family medical hx
    """,
    "social_history": """
        social history, social hx, soc hx, social, shx, sh, personal history, personal and social history,
        habits, psychosocial history, substance use, substance use history, substance abuse history,
        occupational history, occupation, travel history, sexual history, legal history, smoking history,
        social drivers of health, social determinants of health
    """,
    "medications": """
        medications, medication, meds, current medications, current meds, home medications, home meds,
        medications on admission, admission medications, discharge medications, medications on discharge,
        outpatient medications, medications at home, medication list, medication history, drug history,
        drug hx, dh, dhx, prescriptions
    """,
    "allergies": """
        allergies, allergy, drug allergies, coded allergies, intolerances,
        medication allergies, allergies to medications,
        allergies/intolerances, allergies and intolerances, allergies/adverse reactions
    """,
    "immunizations": "immunizations, immunisations, vaccinations, immunization history",
    "review_of_systems": "review of systems, review of symptoms, systems review, systemic enquiry, ros",
    "vital_signs": "vital signs, vitals, vitals reviewed, obs",
    "physical_exam": """
        physical examination, physical exam, exam, examination, physical, pe, o/e, oe, on examination,
        on exam, objective, admission physical exam, discharge physical exam, mental status examination,
        mental status exam, mental status, mse, neurological examination, neurologic examination,
        neurological exam, neurologic exam, general appearance, general, gen, heent, neck, lungs, abdomen,
        abd, extremities, ext, neuro
    """,
    "results": """
        results, labs, laboratory, laboratory data, laboratory studies, laboratory results, laboratory values,
        lab results, lab data, test results, pertinent results, data, diagnostic data, studies,
        diagnostic studies, investigations, ix, imaging, imaging studies, radiology, ekg, ecg, pathology,
        microbiology
    """,
    "indication": """
        indication, indications, clinical indication, clinical indications, clinical history,
        clinical information, clinical data, clinical details, clinical question, clinical diagnosis,
        clinical diagnosis & history, clinical diagnosis and history, reason for exam, reason for examination,
        reason for this examination, reason for study, reason for procedure, underlying medical condition,
        indication for procedure, indications for procedure, indication for the procedure,
        indications for the procedure, indication for surgery, indications for surgery,
        indication for operation, indications for operation, indication for study, indications for study
    """,
    "technique": "technique",
    "comparison": "comparison, comparisons",
    "findings": """
        findings, interpretation, operative findings, intraoperative findings, gross findings,
        gross description, gross examination, macroscopic description, microscopic description,
        microscopic examination
    """,
    "impression": """
        impression, impressions, imp, conclusion, conclusions, final impression, clinical impression,
        diagnostic impression
    """,
    "diagnoses": """
        diagnosis, diagnoses, dx, final diagnosis, final diagnoses, discharge diagnosis, discharge diagnoses,
        diagnoses on discharge, admission diagnosis, admission diagnoses, admitting diagnosis,
        admitting diagnoses, principal diagnosis, primary diagnosis, primary diagnoses, secondary diagnosis,
        secondary diagnoses, preoperative diagnosis, preoperative diagnoses, postoperative diagnosis,
        postoperative diagnoses, pre-operative diagnosis, post-operative diagnosis, preop diagnosis,
        postop diagnosis, pre-op diagnosis, post-op diagnosis, preprocedure diagnosis,
        postprocedure diagnosis, pathologic diagnosis, pathological diagnosis, final pathologic diagnosis
    """,
    "problem_list": """
        problem list, active problem list, problems, active problems, current problems, active issues
    """,
    "assessment_and_plan": """
        assessment and plan, assessment & plan, assessment/plan, assessment, plan, plans, a/p, a&p,
        impression and plan, impression/plan, recommendations, recommendation, recs, treatment plan,
        plan of care, treatment, management, medical decision making, mdm, differential diagnosis, ddx,
        formulation, transitional issues
    """,
    "hospital_course": """
        hospital course, brief hospital course, course, ed course, emergency department course,
        course in hospital, course in the hospital, summary of hospital course
    """,
    "procedure": """
        procedure, procedures, procedure performed, procedures performed, operation, operation performed,
        operations performed, operative procedure, operative procedures, title of operation,
        name of operation, title of procedure, description of procedure, description of the procedure,
        description of operation, description of the operation, procedure in detail, operation in detail,
        operative procedure in detail, procedure details, procedure detail, details of procedure,
        details of the procedure, procedure note, operative note, operative technique,
        major surgical or invasive procedure
    """,
    "complications": "complications",
    "instructions": """
        instructions, discharge instructions, patient instructions, followup instructions,
        follow-up instructions, follow up, follow-up, followup, f/u, patient education
    """,
    "return_precautions": """
        return precautions, strict return precautions, ed return precautions, er return precautions,
        warning signs, ed precautions, er precautions, danger signs, reasons to return, reasons to call,
        when to call, when to return, when to seek care, when to seek help, when to seek medical care,
        when to call the doctor, when to seek medical attention, when to call your doctor, when to get help,
        safety netting, safety net, safety-netting, safety net advice, safety netting advice,
        worsening advice, return instructions, signs to watch for, symptoms to watch for, what to watch for,
        things to watch for, call parameters, anticipatory guidance, discharge precautions,
        reasons to come back, when to come back, reasons to seek care, when to seek emergency care, watch for,
        return for, call for, return if, call if, seek care if, red flags to watch for
    """,
    "risks": """
        possible side effects, potential side effects, possible complications, potential complications,
        risks discussed, risks of the procedure, risks of surgery, procedure risks, possible risks
    """,
}
HEADINGS_BY_SECTION = {name: _split_phrases(text) for name, text in _HEADING_LISTS.items()}
SECTION_NAMES = tuple(HEADINGS_BY_SECTION)

# These sections are also annotations of a kind.
KIND_BY_SECTION = {
    "past_medical_history": "historical",
    "past_surgical_history": "historical",
    "family_history": "other_person",
    "return_precautions": "hypothetical",
    "risks": "hypothetical",
}

# These run over several paragraphs. Every other section is one paragraph or list.
NARRATIVE_SECTIONS = _split_phrases("""
    history_of_present_illness, review_of_systems, physical_exam, results, findings, impression,
    assessment_and_plan, hospital_course, procedure, instructions
""")

# These end with the heading's line, if they start on it.
SINGLE_LINE_SECTIONS = ("chief_complaint", "indication", "technique", "comparison")

# These end the section before them, and start one that has no name.
UNNAMED_HEADINGS = _split_phrases("""
    social and family history, family and social history, family/social history, social/family history,
    shx/fhx, family social history, developmental history, birth history, today, currently, current, now,
    disposition, condition, discharge condition, condition on discharge, summary, discussion,
    health maintenance, diet, activity, code status, prognosis, comment, comments, addendum, patient,
    anesthesia, estimated blood loss, specimen, specimens, specimens submitted
""")

RELATIVES = """
    mother father mom mum dad parent parents brother brothers sister sisters sibling siblings son sons
    daughter daughters child children aunt aunts uncle uncles cousin cousins niece nephew grandmother
    grandfather grandma grandpa grandparent grandparents maternal paternal mgm mgf pgm pgf relative relatives
    family
"""

_ASSESSMENTS = ("assessment_and_plan", "impression", "hospital_course")
_HISTORIES = ("past_medical_history", "past_surgical_history")

# Phrases, and the sections in which they name a part and so end nothing.
SUBHEADINGS = (
    (
        _split_phrases("""
            mother, father, mom, mum, dad, parents, brother, brothers, sister, sisters, sibling, siblings,
            son, sons, daughter, daughters, children, child, aunt, aunts, uncle, uncles, cousin, cousins,
            grandmother, grandfather, grandparents, maternal, paternal, mgm, mgf, pgm, pgf,
            maternal grandmother, maternal grandfather, maternal aunt, maternal uncle, paternal grandmother,
            paternal grandfather, paternal aunt, paternal uncle, maternal side, paternal side, neg hx,
            condition, comment, comments, diagnosis, problems
        """),
        ("family_history",),
    ),
    (
        _split_phrases("""
            medical, surgical, surgeries, operations, illnesses, injuries, hospitalizations, childhood, adult,
            complications
        """),
        _HISTORIES,
    ),
    (
        _split_phrases("other, positive for, negative for, significant for, notable for, denies, includes"),
        SECTION_NAMES,
    ),
    (
        _split_phrases("""
            tobacco, tobacco use, smoking, alcohol, alcohol use, etoh, drugs, drug use, illicit drugs, work,
            employment, marital status, living situation, exercise, diet, activity
        """),
        ("social_history",),
    ),
    (
        _split_phrases("""
            general appearance, general, gen, constitutional, heent, head, head and neck, eyes, ears, nose,
            mouth, throat, ent, neck, chest, lungs, respiratory, pulmonary, heart, cardiac, cardiovascular,
            cv, breasts, abdomen, abd, gastrointestinal, gi, genitourinary, gu, genitalia, pelvic, rectal,
            back, musculoskeletal, msk, extremities, ext, skin, integumentary, lymphatic, lymph nodes,
            vascular, endocrine, hematologic, neuro, neurologic, neurological, mental status, cranial nerves,
            motor, sensory, reflexes, coordination, gait, psychiatric, psych, allergy
        """),
        ("review_of_systems", "physical_exam", "findings", "results", *_ASSESSMENTS),
    ),
    (_split_phrases("vital signs, vitals, obs"), ("physical_exam",)),
    (
        _split_phrases("""
            pe, dx, diagnosis, ekg, ecg, labs, imaging, meds, medication, diet, activity, code status,
            disposition, follow up, follow-up, followup, f/u, health maintenance, social, substance use
        """),
        _ASSESSMENTS,
    ),
    (_split_phrases("diet, activity, medication, medications"), ("instructions",)),
)
