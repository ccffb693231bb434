"""Medians, ratios and verdicts. Figures are `{variant: {figure: [a value for each round]}}`."""

import operator
from statistics import median

TESTS = {">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le}


def number(value):
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def _spread(values):
    span = f" ({number(min(values))}-{number(max(values))})" if len(values) > 1 else ""
    return number(median(values)) + span


def _table(rows):
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def _judge(target, figures):
    """A row of the table of targets, or None if one of its sides was not run."""
    if not (values := figures.get(target.variant, {}).get(target.figure)):
        return None
    reference, unit = None, ""
    if target.of:
        reference, unit = figures[target.variant][target.of], f" x {target.of}"
    elif target.against:
        rivals = {n: v for n in target.against if (v := figures.get(n, {}).get(target.figure))}
        if not rivals:
            return None
        best = (max if ">" in target.test else min)(rivals, key=lambda name: median(rivals[name]))
        reference, unit = rivals[best], f" x {best}"
        if len(target.against) > 1:
            unit += f", the best of {len(rivals)}"
    if reference:
        values = [ours / theirs for ours, theirs in zip(values, reference, strict=True)]
    row = [target.variant, target.figure, _spread(values) + unit]
    if target.bound is None:
        return ["", *row, ""]
    met = TESTS[target.test](median(values), target.bound)
    return ["met" if met else "MISSED", *row, f"target {target.test} {target.bound:g}"]


def describe(name, measure, figures):
    names = dict.fromkeys(f for own in figures.values() for f in own if "samples of" not in f)
    cells = [["median (min-max)", *figures]]
    cells += [
        [f, *(_spread(own[f]) if f in own else "-" for own in figures.values())] for f in names
    ]
    if len(figures) > len(names):  # the longer side runs down the page
        cells = list(zip(*cells, strict=True))
    verdicts = [row for target in measure.targets if (row := _judge(target, figures))]
    return "\n".join([name, *_table(cells), "", *_table(verdicts), ""])
