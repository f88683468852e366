"""The paper's figures for the abstracts and the papers, in that order. The clinical column is left out."""

STATISTICS = {  # Table 1
    "Documents": (1273, 9),
    "Sentences": (11871, 2670),
    "Words": (282243, 60935),
    "Lemmas": (14506, 5566),
    "Average sentence length": (26.43, 26.24),
    "% sentences of 1-10 tokens": (3.17, 11.27),
    "% sentences of 11-20 tokens": (30.49, 27.67),
    "% sentences of 21-30 tokens": (35.93, 29.55),
    "% sentences of 31-40 tokens": (19.76, 17.00),
    "% sentences of over 40 tokens": (10.63, 0.03),
    "% negation sentences": (13.45, 12.70),
    "Negation signals": (1848, 389),
    "Average scope length": (9.43, 8.81),
    "Average length to the right": (8.06, 7.61),
    "Average length to the left": (8.55, 5.69),
    "% scopes to the right": (85.70, 81.77),
    "% scopes to the left": (14.29, 18.22),
}

CUE_COLUMNS = ("Precision", "Recall", "F1", "Correct")
LISTED_CUES = ((100.00, 95.17, 97.52, 95.09), (100.00, 92.46, 96.08, 92.15))  # Table 2
CUES = ((100.00, 98.75, 99.37, 98.68), (100.00, 95.72, 97.81, 95.80))  # Table 3

SCOPE_COLUMNS = ("Precision", "Recall", "F1", "PCS", "PCS-2")
FIXED_LENGTH = ((76.68, 78.26, 77.46, 7.11, 37.45), (69.34, 66.92, 68.11, 4.76, 24.86))  # Table 4
GOLD_CUES = ((90.68, 90.68, 90.67, 73.36, 74.10), (84.47, 84.95, 84.71, 50.26, 54.23))  # Table 5
PREDICTED_CUES = ((81.76, 83.45, 82.60, 66.07, 66.93), (72.21, 69.72, 70.94, 41.00, 44.44))  # Table 6

BY_SIGNAL = {  # Table 7: count and PCS in the abstracts, then in the papers
    "absence": (57, 56.14),
    "absent": (13, 15.38),
    "can not": (28, 42.85, 16, 50.00),
    "could not": (14, 57.14),
    "fail": (57, 63.15, 13, 38.46),
    "lack": (85, 57.64, 20, 45.00),
    "neither": (33, 51.51),
    "no": (207, 73.42, 44, 50.00),
    "nor": (43, 44.18),
    "none": (7, 57.14, 10, 0.00),
    "not": (1036, 69.40, 200, 39.50),
    "rather than": (20, 65.00, 12, 41.66),
    "unable": (30, 40.00),
    "without": (82, 89.02, 24, 58.33),
}

CLASSIFIERS = {  # Table 8
    "IB1": ((78.85, 80.54, 79.69, 56.80, 57.99), (68.66, 66.29, 67.46, 33.59, 37.30)),
    "CRF": ((78.49, 80.16, 79.31, 59.90, 60.04), (68.94, 66.57, 67.73, 36.50, 38.88)),
    "SVM": ((77.74, 79.35, 78.54, 56.80, 57.59), (68.01, 65.66, 66.82, 33.33, 35.18)),
}
