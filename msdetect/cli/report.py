"""`msdetect report`."""

from typing import Any

from msdetect.cli.common import command
from msdetect.options.report import ReportOptions


@command(ReportOptions)
def report(result: dict[str, Any]) -> str:
    """Report rows, gaps and plots; with several dates, survival."""
    lines = [f"{result['count']:,.0f} plants" + (f" on {result['hectares']:.4g} ha" if "hectares" in result else "")]
    if interval := result["interval"]:
        lines.append("Corrected: {total:,.0f} (95% interval {low:,.0f} to {high:,.0f})".format(**interval))
    if result["rows"]:
        lines.append("{rows:,} rows, {missing:,} missing plants, {likely_weeds:,} likely weeds".format(**result))
    for date in result["dates"]:
        if "survived" in date:
            lines.append("By {date}: {survived:,} survived, {lost:,} lost, {new:,} new".format(**date))
    if (check := result["check"]) and check["checked"] < check["drawn"]:
        lines.append(
            f"For the error bar, correct and save the {check['drawn'] - check['checked']} unchecked patches in "
            f"{check['folder']} with Labelme, then run this command again."
        )
    return "\n".join([*lines, f"Report: {result['report']}"])
