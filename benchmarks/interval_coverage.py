"""Simulate chart reviews, and count how often the 95% intervals contain the true PPV and sensitivity.

    python benchmarks/interval_coverage.py

Each trial draws a run from one large population of notes, then samples it as `negscope review` does.
"""

from itertools import product

import numpy as np

from negscope_core.assertion.labels import AFFIRMED_STATUS_COUNT, STATUSES
from negscope_core.evaluate.statuses import score_affirmed
from negscope_core.evaluate.tables import Row, Table
from negscope_pipelines.review.allocation import allocate_sample, build_strata

TRIAL_COUNT = 1000
NOTE_COUNT, MEAN_MENTIONS_PER_NOTE, CONCEPT_COUNT = 200_000, 7, 12
STATUS_SHARES = (0.45, 0.14, 0.02, 0.22, 0.04, 0.05, 0.04, 0.01, 0.03)
# By name: the notes in the run, and the mentions to draw (None: all).
DESIGNS = {
    "300 mentions of 2,000 notes": (2000, 300),
    "300 mentions of 100 notes": (100, 300),
    "30 mentions of 2,000 notes": (2000, 30),
    "50 whole notes": (50, None),
}
ERROR_RATES = (0.005, 0.05, 0.3)
CORRELATIONS = (0.001, 0.3, 0.999)  # between the errors of one note


def create_population(error_rate, correlation, rng):
    """Return each note's range of mentions, and each mention's cell, predicted and true `affirmed`."""
    sizes = rng.geometric(1 / MEAN_MENTIONS_PER_NOTE, NOTE_COUNT)
    statuses = rng.choice(len(STATUSES), sizes.sum(), p=STATUS_SHARES)
    concept_shares = 1 / np.arange(1, CONCEPT_COUNT + 1)
    concepts = rng.choice(CONCEPT_COUNT, sizes.sum(), p=concept_shares / concept_shares.sum())
    concentration = 1 / correlation - 1
    note_rates = rng.beta(concentration * error_rate, concentration * (1 - error_rate), NOTE_COUNT)
    predicted = statuses < AFFIRMED_STATUS_COUNT
    actual = predicted ^ (rng.random(sizes.sum()) < np.repeat(note_rates, sizes))
    return np.r_[0, sizes.cumsum()], statuses * CONCEPT_COUNT + concepts, predicted, actual


def draw_weights(cells, sample_size, rng):
    """Return each mention's weight in a stratified sample: 0 if it is not drawn."""
    cell_ids, sizes = np.unique(cells, return_counts=True)
    cell_sizes = dict(
        zip((divmod(cell, CONCEPT_COUNT) for cell in cell_ids.tolist()), sizes.tolist(), strict=True)
    )
    stratum_of_cell = np.empty((len(STATUSES), CONCEPT_COUNT), int)
    for index, stratum in enumerate(build_strata(cell_sizes, sample_size)):
        stratum_of_cell[*zip(*stratum, strict=True)] = index
    strata = stratum_of_cell.ravel()[cells]
    stratum_sizes = np.bincount(strata)
    counts = np.array(allocate_sample(stratum_sizes.tolist(), sample_size))
    order = np.argsort(strata + rng.random(len(strata)))
    ranks = np.empty(len(strata), int)
    ranks[order] = np.arange(len(strata)) - np.repeat(stratum_sizes.cumsum() - stratum_sizes, stratum_sizes)
    return (ranks < counts[strata]) * (stratum_sizes / counts)[strata]


def simulate_review(population, note_count, sample_size, rng):
    bounds, cells, predicted, actual = population
    notes = rng.integers(NOTE_COUNT, size=note_count)
    sizes = bounds[notes + 1] - bounds[notes]
    mentions = np.repeat(bounds[notes] - sizes.cumsum() + sizes, sizes) + np.arange(sizes.sum())
    weights = draw_weights(cells[mentions], sample_size, rng) if sample_size else np.ones(len(mentions))
    clusters, names = np.repeat(np.arange(note_count), sizes), ("negated", "present")
    return score_affirmed(
        {
            (names[gold], names[prediction]): np.bincount(
                clusters, weights * ((actual[mentions] == gold) & (predicted[mentions] == prediction))
            )
            for gold, prediction in product((0, 1), repeat=2)
        }
    )


def main():
    rng = np.random.default_rng(0)
    coverages, widths = {name: [] for name in DESIGNS}, {name: [] for name in DESIGNS}
    for error_rate, correlation in product(ERROR_RATES, CORRELATIONS):
        *_, predicted, actual = population = create_population(error_rate, correlation, rng)
        true_values = {"ppv": actual[predicted].mean(), "sensitivity": predicted[actual].mean()}
        for name, design in DESIGNS.items():
            trials = [simulate_review(population, *design, rng) for _ in range(TRIAL_COUNT)]
            for measure, value in true_values.items():
                low, high = np.array([(item[measure]["low"], item[measure]["high"]) for item in trials]).T
                coverages[name].append(100 * np.mean((low <= value) & (value <= high)))
                if (measure, error_rate) == ("ppv", ERROR_RATES[1]):
                    widths[name].append(100 * np.mean(high - low))
    rows = [Row(name, [min(coverages[name]), np.mean(coverages[name]), widths[name][0]]) for name in DESIGNS]
    columns = ["lowest coverage", "mean coverage", "width at a PPV of 95%"]
    print(Table(f"Percent, in {TRIAL_COUNT:,} trials of each setting", columns, rows).to_markdown())


if __name__ == "__main__":
    main()
