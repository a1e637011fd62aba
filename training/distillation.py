"""Has the careful model label the kind of pairs that a real store yields, for the quick model to learn from.

Written pairs are about one subject. A store's nearest neighbours mostly just share words, and a model that
never saw such pairs takes many of them for changes. Runs in the project's environment.
"""

import argparse
import json
from collections.abc import Iterator
from functools import partial
from itertools import islice

import numpy as np

from memories.cores import on_all_cores
from memories.encoder import Encoder
from memories.judges.base import Pair
from memories.judges.local.classifier import WEIGHTS, Classifier
from memories.judges.local.relations import CAREFUL, QUICK
from training.corpus import BUILD, TAUGHT, labelled_pairs, standing_facts
from training.directions import directions

STORE_SIZES = (300, 3_000, 12_000)
NEIGHBOURS = 3
# The careful model is slow, so it sees only some of the pairs that the shipped quick one is sure of.
SURE = 0.99
SHARE_OF_SURE = 0.15


def neighbours(chooser: np.random.Generator) -> Iterator[Pair]:
    """Each text, in random order, with its nearest facts in a random store."""
    facts = sorted(standing_facts())
    written = sorted({*facts, *(row["new"] for row in labelled_pairs())})
    vectors = dict(zip(written, directions(Encoder(), written), strict=True))
    matrix = np.array([vectors[fact] for fact in facts])
    for new in chooser.permutation(written).tolist():
        store = chooser.choice(len(facts), chooser.choice(STORE_SIZES), replace=False)
        nearest = store[np.argsort(-(matrix @ vectors[new])[store])[: NEIGHBOURS + 1]]
        yield from [Pair(facts[at], new) for at in nearest if facts[at] != new][:NEIGHBOURS]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=16_000, help="how many to label")
    wanted, chooser = parser.parse_args().pairs, np.random.default_rng(0)
    quick, careful = Classifier(WEIGHTS / QUICK), Classifier(WEIGHTS / CAREFUL)
    worth_asking = (
        (old, new)
        for old, new in neighbours(chooser)
        if quick.probabilities(new, old)["coexists"] < SURE or chooser.random() < SHARE_OF_SURE
    )
    pairs = [*islice(worth_asking, wanted)]
    answers = on_all_cores([partial(careful.probabilities, new, old) for old, new in pairs])
    BUILD.mkdir(exist_ok=True)
    with TAUGHT.open("w", encoding="utf-8") as output:
        for (old, new), answer in zip(pairs, answers, strict=True):
            print(json.dumps({"old": old, "new": new, **answer}), file=output)


if __name__ == "__main__":
    main()
