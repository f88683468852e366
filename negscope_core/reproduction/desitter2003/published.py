"""The paper's figures, as printed. Unless noted, all occurrences come first, then one best per document."""

# Recall, precision; recall, precision. Table 1 calls its third row "small context"; the text, more context.
TABLE_1 = {"class-before": (77, 43, 74, 26), "attributes": (78, 44, 75, 38), "context": (49, 46, 58, 40)}
TABLE_2 = {1: (18, 33, 33, 37), 2: (34, 35, 34, 37), 3: (40, 34, 35, 37), None: (43, 31, 35, 35)}
TABLE_6 = {"exact": (43, 31, 35, 35), "contain(2)": (54, 39, 44, 45), "overlap(2,1)": (84, 61, 70, 71)}

# Recall, precision, F1; recall, precision, F1.
TABLE_3 = {
    "id": (98, 97, 97, 96, 99, 97),
    "country": (98, 92, 95, 94, 91, 92),
    "state": (97, 77, 86, 95, 93, 94),
    "city": (95, 84, 89, 92, 90, 91),
    "company": (78, 45, 57, 74, 26, 38),
    "title": (43, 31, 36, 35, 35, 35),
    "salary": (70, 56, 62, 72, 62, 67),
    "recruiter": (79, 40, 53, 74, 44, 55),
    "post_date": (99, 84, 91, 97, 99, 98),
    "desired_degree": (45, 28, 35, 37, 29, 33),
    "req_degree": (43, 29, 35, 51, 41, 45),
    "desired_years_experience": (55, 33, 41, 66, 36, 47),
    "req_years_experience": (80, 50, 62, 81, 72, 76),
    "platform": (34, 31, 32, 38, 35, 36),
    "application": (29, 32, 30, 30, 31, 30),
    "area": (17, 16, 16, 18, 16, 17),
    "language": (27, 25, 26, 34, 33, 33),
}
OVERALL = (63.9, 49.9, 55.5, 63.7, 54.8, 58.0)
TABLE_5 = {
    "exact": (70, 54, 61, 70, 59, 64),
    "contain(2)": (73, 55, 63, 72, 60, 65),
    "overlap(2,1)": (77, 59, 67, 77, 65, 70),
}

# Precision and recall of the single level, of the best sentence and of all relevant sentences.
TABLE_4 = {
    "company": ((6, 4, 41, 22, 49, 77), (0, 0, 40, 80, 26, 74)),
    "country": ((87, 92, 77, 97, 96, 49), (90, 87, 91, 94, 97, 93)),
    "state": ((23, 23, 93, 95, 97, 93), (22, 22, 93, 95, 97, 93)),
    "title": ((9, 10, 33, 18, 31, 43), (3, 3, 38, 33, 35, 35)),
    "salary": ((55, 55, 56, 70, 64, 54), (46, 48, 62, 72, 68, 72)),
}
