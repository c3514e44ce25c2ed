"""From the scores of scenes to the figures and tables of the whole set."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from msdetect.core.metrics import count_errors
from msdetect.core.plants import Plants
from msdetect.evaluation.matching import average_precisions
from msdetect.evaluation.scenes import MERGE_RULES, Matched, Score
from msdetect.formats.tables import folded

Row = dict[str, Any]

DETECTION_FIGURES = ("precision", "recall", "f1", "map50", "map50_95", "recall50_95")


def share(part: float, whole: float) -> float | None:
    return part / whole if whole else None


def count_figures(counts: Sequence[float], actual: Sequence[float]) -> Row:
    """The errors, and `r2_paper`: the soybean paper's printed Σ(P − Ḡ)² / Σ(G − Ḡ)², which can exceed 1."""
    spread, true_spread = (float(np.square(np.subtract(x, np.mean(actual))).sum()) for x in (counts, actual))
    totals = {"actual": sum(actual), "count": round(sum(counts), 2)}
    return totals | count_errors(counts, actual) | {"r2_paper": share(spread, true_spread)}


def hit_figures(found: float, right: float, actual: float) -> Row:
    return {"precision": share(right, found), "recall": share(right, actual), "f1": share(2 * right, found + actual)}


def detection_figures(scores: Sequence[Score]) -> Row:
    """Pooled over the scenes. A figure that the model or the labels cannot give is None."""
    figures: Row = dict.fromkeys(DETECTION_FIGURES)
    if not (matches := _matches(scores)):
        return figures
    classes = np.concatenate([match.truth.classes for match in matches])
    figures |= hit_figures(sum(len(m.found) for m in matches), sum(m.right for m in matches), len(classes))
    overlaps = [match.overlaps for match in matches if match.overlaps]
    if len(overlaps) < len(matches) or not len(classes):
        return figures
    ranked, is_right = Plants.join([one.ranked for one in overlaps]), np.hstack([one.is_right for one in overlaps])
    precisions = average_precisions(ranked, is_right, classes)
    recall = sum(one.recalled for one in overlaps) / len(classes)
    return figures | {"map50": float(precisions[0]), "map50_95": float(precisions.mean()), "recall50_95": recall}


def all_figures(scores: Sequence[Score]) -> Row:
    return count_figures([s.count for s in scores], [s.actual for s in scores]) | detection_figures(scores)


def class_rows(scores: Sequence[Score]) -> list[Row]:
    """The counts and matches of each class, where the model knows several of the labelled classes."""
    rows = []
    for name in scores[0].by_class:
        matches = [score.by_class[name] for score in scores]
        counts, actual = [len(match.found) for match in matches], [len(match.truth) for match in matches]
        errors = {key: count_errors(counts, actual)[key] for key in ("accuracy", "mae")}
        hits = hit_figures(sum(counts), sum(match.right for match in matches), sum(actual))
        rows.append({"class": name, "actual": sum(actual), "count": sum(counts)} | errors | hits)
    return rows


def count_row(count: float, actual: float) -> Row:
    return {"actual": actual, "count": count, "error": round(count - actual, 2)}


def scene_row(score: Score) -> Row:
    row, match = count_row(score.count, score.actual), score.matched
    if match is None:
        return row
    mistakes = {"missed": len(match.truth) - match.right, "false": len(match.found) - match.right}
    return row | mistakes | hit_figures(len(match.found), match.right, len(match.truth))


def sweep_rows(scores: Sequence[Score]) -> list[Row]:
    """The tobacco paper's Table 3, with the count's errors."""
    matches, rows = _matches(scores), []
    actual = [len(match.truth) for match in matches]
    for confidence in sorted(matches[0].sweep) if matches else ():
        found, right = zip(*(match.sweep[confidence] for match in matches))
        errors = count_errors(found, actual)
        counts = {"count": sum(found), "accuracy": errors["accuracy"], "mae": errors["mae"]}
        rows.append({"confidence": confidence} | hit_figures(sum(found), sum(right), sum(actual)) | counts)
    return rows


def whole_plot_rows(scores: Sequence[Score]) -> list[Row]:
    """The tobacco paper's Tables 6 and 7: the scenes' sums under each merge rule."""
    matches, rows = _matches(scores), []
    for rule in MERGE_RULES if matches else ():
        sums = {key: sum(match.seams[rule][key] for match in matches) for key in matches[0].seams[rule]}
        rows.append({"merge": rule, **sums, "accuracy": share(sums["detected_2"], sums["gt_2"])})
    return rows


def trait_accuracy(rows: Sequence[Row]) -> float | None:
    judged = [folded(row["trait"] or "") == folded(row["true_trait"]) for row in rows if row.get("true_trait")]
    return share(sum(judged), len(judged))


def _matches(scores: Sequence[Score]) -> list[Matched]:
    return [score.matched for score in scores if score.matched]
