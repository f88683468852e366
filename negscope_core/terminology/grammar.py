"""The closed word classes that the matcher uses to recognize a term in another word order."""

# A word's roles, as bits.
PREPOSITION = 1 << 0  # links a head to its site: "pain in the knee"
DETERMINER = 1 << 1
SITE_MODIFIER = 1 << 2  # may precede a site: "fracture of the left fifth rib"
SITE = 1 << 3  # a body part or another modifier that shares a head: "colon and ovarian cancer"
RELATIONAL_NOUN = 1 << 4  # not a site when "of" follows: "the back of the hand"
CONJUNCTION = 1 << 5
PREDICATE_LINK = 1 << 6  # may stand between a subject and its adjective: "heart size is mildly enlarged"
PREDICATE_CUE = 1 << 7  # the same, but it changes the status: "heart is not enlarged"
BLOCKING_PREFIX = 1 << 8  # a term never starts after it
AMBIGUOUS_ACRONYM = 1 << 9  # an ordinary word, title or unit that a term may use as an acronym
DIAGNOSIS_LEAD = 1 << 10  # precedes a diagnosis more often than it precedes an ambiguous word
PREDICATE_ADJECTIVE = 1 << 11  # another adjective may follow it: "abdomen is soft and distended"
HEADING_ACRONYM = 1 << 12  # before a colon it is a heading: physical examination, mental status
ABSTRACT_HEAD = 1 << 13  # any noun may follow its preposition: "problems with balance", "change in appetite"
SIZE_ADJECTIVE = 1 << 14  # a state only at a clause's end: "heart is large", not "large liver mass"
DEPENDENT_HEAD = 1 << 15  # takes the site of the conjunct before it: "chest pain or tightness"

WORDS_BY_ROLE = {
    PREPOSITION: "of in on to over within involving",
    DETERMINER: "the a an his her their my your both either each",
    SITE_MODIFIER: """
        left right bilateral l r lt rt upper lower mid middle low proximal distal anterior posterior lateral
        medial superior inferior posterolateral anterolateral entire thoracic ascending descending sigmoid
        apical biapical basal basilar bibasilar
        transverse mediastinal hilar axillary inguinal supraclavicular first second third fourth fifth sixth
        seventh eighth ninth tenth eleventh twelfth 1st 2nd 3rd 4th 5th 6th 7th 8th 9th 10th 11th 12th
    """,
    SITE: """
        abdomen abdominal adrenal anal ankle ankles aorta aortic arm arms arterial artery atrial axilla back
        bladder body bone bones bowel brain breast breasts calf calves cardiac cerebral cervical cervix
        chest colon colonic colorectal duodenal duodenum ear ears elbow elbows endometrial epigastric
        epigastrium esophageal esophagus extremities extremity eye eyes face facial feet femur finger
        fingers flank foot gallbladder gastric groin hand hands head heart heel hepatic hilar hip hips
        humerus inguinal jaw joint joints kidney kidneys knee knees leg legs liver lobe lobes lumbar lung
        lungs mediastinal mediastinum mitral mouth muscle muscles nasal neck nose oesophageal oesophagus
        ovarian ovaries ovary pancreas pancreatic pelvic pelvis pericardial pleural prostate pulmonary
        quadrant rectal rectum renal rib ribs scalp scrotum shoulder shoulders skin spine spleen splenic
        stomach stool stools testicle testicular thigh thighs throat thyroid toe toes tongue tricuspid urine
        uterine uterus vaginal vein veins venous ventricular wrist wrists systolic diastolic acute chronic
        hearing vision visual auditory weight alcohol tobacco drug substance cigarette urinary fecal
        suicidal homicidal motor sensory loose bloody black tarry
    """,
    RELATIONAL_NOUN: "back body head neck",
    CONJUNCTION: "and or nor / &",
    PREDICATE_LINK: """
        is are was were be been being has have remains remain remained appears appear appeared seems seem
        looks feels feel felt became becomes size silhouette shadow contour contours level levels mildly
        moderately markedly severely slightly minimally significantly grossly diffusely massively somewhat
        very quite mild again still also now stably persistently chronically bilaterally borderline top
        upper normal xxxx : silhouettes shadows noted seen continues which at least overall relatively
        definitely clearly substantially extremely marginally
    """,
    PREDICATE_CUE: """
        not no longer never isn't wasn't aren't does do did to may might could possibly probably likely
        perhaps
    """,
    PREDICATE_ADJECTIVE: "soft firm stable unchanged warm hot clear obese round supple",
    HEADING_ACRONYM: "pe ms",
    ABSTRACT_HEAD: """
        problem problems issue issues difficulty difficulties trouble change changes decrease increase
        reduction elevation disturbance
    """,
    SIZE_ADJECTIVE: "large big borderline",
    DEPENDENT_HEAD: """
        thickening enlargement dilation dilatation distension distention stiffness tightness heaviness
        pressure discomfort
    """,
    BLOCKING_PREFIX: "non anti pre pseudo",
    AMBIGUOUS_ACRONYM: """
        a ace act ad add age ago aid aids aim air all am an and ant any ape apt arc arcus are arm art as ash
        at bad bag ball ban bar base bat be bed beta big bit blast boy but by cam camp can candle cane
        canvas cap caps car card care case cat cc cg chaos charge child chime chip clap clove cloves cm
        coach cod con cop crash crest cup cut dad day dd den des did die dig dip dish dl do doc dog don door
        doors dot dr dress due ear eat eg end epi era eye face fame fan far fast fat feb fed fee few find
        fire fires fish fit fix for gain gap gas gave get go got had ham hand hands hard has hat he head
        help her hi him hip his hit hope hot how hr i ice id ie if ill image in into is ist it its kg kid
        lab lad lap law lead led leg leopard let lid lip loc lord lot low mad made man map maps mar march
        mat may mci me med meds men mesa met mg mid min mine ml mls mm mr mrs ms my nail near net new ng no
        nor not now nut odd of off oh ok old on one or our out oz pad pan pap par pat peg pen per pet pets
        pin pit pm poem poems pop pot pots pt put ran rap rat ray red rest rib rod sad sap sat say scad scan
        sed see sens set settle she short sick side sin sip sit six skin slap so son spa star step sum sun
        tab taco tag tan tap tar tea ten tens term test the tie tip tips to toe ton too top trap traps try
        two up us use van vs wad war was watch way we web wed wet who why win yes yet you
    """,
    DIAGNOSIS_LEAD: """
        of with has had no for denies known and or mild moderate severe critical acute chronic bilateral
        massive possible probable prior recent recurrent relapsed progressive hx ,
    """,
}

# Findings that are also acronyms. They are ambiguous unless the whole list of terms is in capitals.
FINDING_ACRONYMS = "cold mass pain fall stone"

# The noun of each adjective that states a site's condition: "the knee is swollen" is "knee swelling".
NOUN_BY_STATE = {
    adjective: noun or adjective
    for pair in """
        enlarged/enlargement swollen/swelling dilated/dilation tender/tenderness distended/distension
        elevated/elevation calcified/calcification fractured/fracture thickened/thickening
        tortuous/tortuosity widened/widening flattened/flattening blunted/blunting
        hyperinflated/hyperinflation hyperexpanded/hyperexpansion prominent/prominence weak/weakness
        painful/pain stiff/stiffness numb/numbness itchy/itching congested/congestion inflamed/inflammation
        infected/infection narrowed/narrowing obstructed/obstruction occluded/occlusion
        perforated/perforation ruptured/rupture torn/tear sprained/sprain dislocated/dislocation
        herniated/herniation collapsed/collapse deviated/deviation edematous/edema erythematous/erythema
        atherosclerotic/atherosclerosis ectatic/ectasia stenotic/stenosis atrophic/atrophy
        hypertrophied/hypertrophy thrombosed/thrombosis rigid/rigidity impaired/impairment sore/soreness
        tight/tightness dry/dryness red/redness hurts/pain hurt/pain hurting/pain aches/pain aching/pain
        achy/pain detached/detachment decreased/decrease reduced/decrease diminished/decrease
        increased/increase raised/elevation peeling large/enlargement big/enlargement high low poor
        irregular abnormal blurry runny stuffy fatty absent broken borderline
        increasing/increase enlarging/enlargement
    """.split()  # noqa: SIM905
    for adjective, _, noun in [pair.partition("/")]
}


def get_state_noun(word: str) -> str | None:
    """Return the noun of the state adjective `word`, or None. An unlisted participle is its own noun."""
    return NOUN_BY_STATE.get(word) or (word if len(word) > 6 and word.endswith("ed") else None)
