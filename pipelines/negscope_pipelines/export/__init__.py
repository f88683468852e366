"""An output directory as a table of findings, a roll-up, OMOP NOTE_NLP, FHIR Conditions or brat files."""
