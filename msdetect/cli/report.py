"""`msdetect report`."""

from collections.abc import Iterator
from typing import Any

from msdetect.cli.common import command
from msdetect.options.report import ReportOptions

_GROUND = {"scene": "", "boundary": " inside the boundary", "plots": " in the plots"}


@command(ReportOptions)
def report(result: dict[str, Any]) -> str:
    """Report rows, gaps and plots: for one count, several dates of a field, or many scenes."""
    return "\n".join([_headline(result), *_details(result), f"Report: {result['report']}"])


def _headline(result: dict[str, Any]) -> str:
    from msdetect.reporting.units import Units

    if result["count"] is None:
        cover = result.get("cover_percent")
        return f"{len(result['plots']):,} plots" + ("" if cover is None else f", with {cover:.1f}% cover on average")
    units = Units("m", "acre" if "plants_per_acre" in result else "ha")
    area = f" on {units.area(result['area_m2'])}" if "area_m2" in result else ""
    scenes = f", in {len(result['scenes']):,} scenes" if len(result.get("scenes", ())) > 1 else ""
    return f"{result['count']:,.0f} plants{area}{_GROUND[result['covers']]}{scenes}"


def _details(result: dict[str, Any]) -> Iterator[str]:
    if "classes" in result:
        yield "By class: " + ", ".join(f"{name} {plants:,}" for name, plants in result["classes"].items())
    if interval := result.get("scouting", {}).get("plants_per_ha_interval"):
        yield "{:,.0f} plants per hectare (95% interval {:,.0f} to {:,.0f})".format(
            result["scouting"]["plants_per_ha"], *interval
        )
    if "by_hand" in result:
        yield "By hand: {added:,} added, {removed:,} removed".format(**result["by_hand"])
    if interval := result["interval"]:
        yield "Corrected: {total:,.0f} (95% interval {low:,.0f} to {high:,.0f})".format(**interval)
    if result["rows"]:
        yield "{rows:,} rows, {missing:,} missing plants, {off_row:,} off-row".format(**result)
    if result.get("uncertain"):
        yield (
            f"{result['uncertain']:,} more places lie on bare ground that may never have been sown. "
            "Settle it with --bare-ground failed or unsown, or with --sown."
        )
    if result.get("survival_percent") is not None:
        yield "{survival_percent:.1f}% of the {planted:,} sown or planted".format(**result)
    for date in result["dates"]:
        if "survived" in date:
            yield "By {date}: {survived:,} survived, {lost:,} lost, {new:,} new".format(**date)
    if (check := result["check"]) and check["checked"] < check["drawn"]:
        yield (
            f"For the error bar, correct and save the {check['drawn'] - check['checked']} unchecked patches in "
            f"{check['folder']} with Labelme, then run this command again."
        )
