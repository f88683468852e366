"""The forms of a word that name the same finding: number, spelling, and related adjectives and verbs."""

import re
from collections.abc import Iterator, Sequence

type _SuffixRules = Sequence[tuple[str, str]]


def _parse_pairs(text: str) -> list[tuple[str, str]]:
    return [(pair.partition("/")[0], pair.partition("/")[2]) for pair in text.split()]


# singular/plural. Each applies in both directions. Forms that are no words never occur, and are harmless.
_CLASSICAL_PLURALS = _parse_pairs("""
    sis/ses itis/itides testis/testes pelvis/pelves us/i um/a a/ae oma/omata ax/aces ix/ices ex/ices nx/nges
    ganglion/ganglia menon/mena amen/amina foot/feet tooth/teeth louse/lice calf/calves
""")
_ENGLISH_PLURALS = _parse_pairs("y/ies ss/sses us/uses x/xes ch/ches sh/shes o/oes")
# noun/adjective
_ADJECTIVES = _parse_pairs("""
    ectasis/ectatic ectasia/ectatic osis/otic emia/emic penia/penic pnea/pneic ycardia/ycardic oma/omatous
    ema/ematous plasia/plastic plegia/plegic paresis/paretic aphasia/aphasic trophy/trophic opathy/opathic
    poxia/poxic thermia/thermic taxia/taxic arthria/arthric arthritis/arthritic cephaly/cephalic
    kinesis/kinetic kinesia/kinetic
""")
# British/American
_SPELLINGS = _parse_pairs("""
    haem/hem aemi/emi oedem/edem oesoph/esoph rrhoe/rrhe pnoe/pne paed/ped aesthe/esthe caec/cec faec/fec
    foet/fet gynaec/gynec coeliac/celiac naev/nev amoeb/ameb oestr/estr tumour/tumor colour/color
    behaviour/behavior labour/labor odour/odor fibre/fiber goitre/goiter leuco/leuko isation/ization
    ised/ized sulph/sulf
""")
_AMERICAN_BY_BRITISH = dict(_SPELLINGS)
_BRITISH_BY_AMERICAN = {american: british for british, american in _SPELLINGS}
_BRITISH = re.compile("|".join(_AMERICAN_BY_BRITISH))
_AMERICAN = re.compile("|".join(_BRITISH_BY_AMERICAN))

# Words that no suffix rule relates. A family also gets the plural and British forms of its members.
_FAMILIES = """
    abdomen/abdominal/abdo adenoid/adenoidal anus/anal aorta/aortic artery/arterial atrium/atrial
    bronchus/bronchial cecum/cecal cerebellum/cerebellar cervix/cervical colon/colonic cornea/corneal
    diaphragm/diaphragmatic duodenum/duodenal endometrium/endometrial esophagus/esophageal face/facial
    femur/femoral fibula/fibular hilum/hilar humerus/humeral intestine/intestinal kidney/renal
    heart/cardiac/cardiomediastinal pleura/pleural/pleuroparenchymal
    larynx/laryngeal liver/hepatic lung/pulmonary mandible/mandibular mediastinum/mediastinal
    muscle/muscular nose/nasal ovary/ovarian pancreas/pancreatic patella/patellar pelvis/pelvic
    penis/penile pericardium/pericardial peritoneum/peritoneal pharynx/pharyngeal
    prostate/prostatic rectum/rectal retina/retinal scrotum/scrotal spine/spinal spleen/splenic
    stomach/gastric testis/testicle/testicular tibia/tibial tonsil/tonsillar trachea/tracheal
    ureter/ureteral/ureteric urethra/urethral uterus/uterine vagina/vaginal valve/valvular vein/venous
    ventricle/ventricular vertebra/vertebral vulva/vulvar clavicle/clavicular meniscus/meniscal

    aneurysm/aneurysmal asthma/asthmatic cachexia/cachectic confusion/confused dehydration/dehydrated
    delirium/delirious diabetes/diabetic diaphoresis/diaphoretic disorientation/disoriented
    hypertension/hypertensive hypotension/hypotensive hypothyroidism/hypothyroid jaundice/jaundiced
    hyperthyroidism/hyperthyroid incontinence/incontinent lethargy/lethargic obesity/obese
    nausea/nauseated/nauseous constipation/constipated dizziness/dizzy drowsiness/drowsy
    pruritus/pruritic/pruritis syncope/syncopal agitation/agitated fatigue/fatigued
    lightheadedness/lightheaded hoarseness/hoarse breathlessness/breathless somnolence/somnolent

    calcification/calcified/calcific consolidation/consolidative pneumonia/pneumonic
    dilation/dilatation distension/distention
    embolism/embolus fracture/fractured hyperinflation/hyperinflated
    hypoinflation/hypoinflated cyanosis/cyanosed choking/choked hyperexpansion/hyperexpanded
    infarct/infarction nodule/nodular/nodularity opacity/opacification scar/scarring/scarred
    swelling/swollen tortuosity/tortuous disc/disk disease/disorder
    problem/issue/difficulty/trouble decrease/reduction elevation/increase urine/urinary
    dependence/dependency cavitation/cavitary dislocation/dislocated

    bleed/bleeding/bled bruise/bruising/bruised cough/coughing/coughed cramp/cramping itch/itching/itchy
    sneeze/sneezing snore/snoring vomit/vomiting/vomited wheeze/wheezing/wheezy smoking/smoker/smoked/smokes
"""
_FAMILY_BY_WORD = {
    word: family for text in _FAMILIES.split() for family in [text.split("/")] for word in family
}

# Words that mean something else than the word that a rule would relate them to.
_UNRELATED_WORDS = frozenset(
    """
    aids aid piles pile hives hive shingles shingle shakes shake sweats sweat basis bends runs blues
    smoke fits narcotic hypnotic neurotic mitotic antibiotic osmotic plastic trophic colic cola
    comatous met her mycotic anthracotic raby
    pneumoniae influenzae does has was his its this thus less news pus plus gas axis
    """.split()  # noqa: SIM905
)
_MIN_STEM_LENGTH = 3


def get_word_forms(word: str) -> list[str]:
    """Return the forms of the lower-case `word`, starting with `word`."""
    if word in _UNRELATED_WORDS or len(word) < 2 or not word.isalpha():
        return [word]
    american = _BRITISH.sub(lambda match: _AMERICAN_BY_BRITISH[match[0]], word)
    lemmas = [american, *_iter_singulars(american)]
    related = [form for lemma in lemmas for form in _iter_related_words(lemma)]
    forms = [*lemmas, *related]
    for lemma in (*related, *([] if american.endswith("s") and american[-2] not in "isu" else [american])):
        forms += _iter_plurals(lemma)
    if _AMERICAN.search(american) or related:
        forms += [_AMERICAN.sub(lambda match: _BRITISH_BY_AMERICAN[match[0]], form) for form in forms]
    return [form for form in dict.fromkeys([word, *forms]) if form not in _UNRELATED_WORDS]


def _iter_plurals(word: str) -> Iterator[str]:
    if not word.endswith("s"):
        yield word + "s"
    if len(word) > _MIN_STEM_LENGTH or word.endswith("y"):
        yield from _PLURALIZE(word)


def _iter_singulars(word: str) -> Iterator[str]:
    if len(word) > _MIN_STEM_LENGTH:
        if word.endswith("s") and word[-2] not in "isu":
            yield word[:-1]
        yield from (form for form in _SINGULARIZE(word) if len(form) > _MIN_STEM_LENGTH)


def _iter_related_words(word: str) -> Iterator[str]:
    yield from _FAMILY_BY_WORD.get(word, ())
    yield from _CONVERT_PART_OF_SPEECH(word)


class _SuffixRewriter:
    """Applies every rule whose suffix a word has."""

    def __init__(self, rules: _SuffixRules) -> None:
        self._rules = rules
        self._suffixes = tuple(suffix for suffix, _ in rules)

    def __call__(self, word: str) -> list[str]:
        if not word.endswith(self._suffixes):
            return []
        return [word[: -len(old)] + new for old, new in self._rules if word.endswith(old)]


def _invert_rules(rules: _SuffixRules) -> _SuffixRules:
    return [(new, old) for old, new in rules]


_PLURALIZE = _SuffixRewriter([*_CLASSICAL_PLURALS, *_ENGLISH_PLURALS])
_SINGULARIZE = _SuffixRewriter(_invert_rules([*_CLASSICAL_PLURALS, *_ENGLISH_PLURALS]))
_CONVERT_PART_OF_SPEECH = _SuffixRewriter([*_ADJECTIVES, *_invert_rules(_ADJECTIVES)])
