"""Calibrates exported relation models. The model card says how the points were chosen."""

import argparse
from pathlib import Path

from memories.judges.local.relations import CAREFUL, DISMISSED_BELOW, DOUBTFUL, QUICK
from training.calibration import calibrate
from training.corpus import BUILD
from training.evaluate_relations import EVICT, FLAG

# For each model and label, the score that a raw probability should read as.
POINTS = {
    (CAREFUL, "supersedes"): {0.12: FLAG, 0.88: EVICT},
    (CAREFUL, "restates"): {0.75: EVICT},
    (QUICK, "supersedes"): {0.004: DISMISSED_BELOW, 0.08: FLAG, 0.5: DOUBTFUL},
    (QUICK, "restates"): {0.04: DISMISSED_BELOW, 0.25: DOUBTFUL},
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--weights", type=Path, default=BUILD)
    weights = parser.parse_args().weights
    for (model, label), points in POINTS.items():
        calibrate(weights / model, label, points)


if __name__ == "__main__":
    main()
