// How a report's figures and tables are written. The server computes them all.

import { element, fillTable } from "./dom.js";
import { number, say, sayOr } from "./words.js";

const LISTED_LINES = 500;
const whole = (value) => number(value);
const percent = (value) => `${number(value, 1)}%`;
const length = (value, { unit }) => `${number(value, unit === "m" ? 2 : 1)} ${say(`unit.${unit}`)}`;
const area = (value) => number(value, value < 0.1 ? 4 : 2);
const range = ([low, high]) => `${number(low)} – ${number(high)}`;
const unlessZero = (format) => (value, figures) => (value ? format(value, figures) : null);

export const FIGURES = {
  hectares: (value, { plants_per_acre: perAcre }) => (perAcre ? null : area(value)),
  plants_per_ha: (value, { plants_per_acre: perAcre }) => (perAcre ? null : whole(value)),
  acres: (value, { plants_per_acre: perAcre }) => (perAcre ? area(value) : null),
  plants_per_acre: whole,
  plants_per_ha_interval: range,
  total_interval: range,
  below_min_stand_ha: (value) => number(value, 2),
  plants_per_10000_pixels: (value) => number(value, 2),
  weeds: whole,
  rows: whole,
  missing: (value, { missing_percent: share }) => `${number(value)} (${percent(share)})`,
  uncertain: unlessZero(whole),
  off_row: whole,
  poor_zones: ({ zones }) => whole(zones),
  row_spacing: length,
  plant_spacing: length,
  cover_percent: percent,
  yield_kg: whole,
  trait: (value, { trait_probability: probability }) => `${value} (${percent(100 * probability)})`,
};
export const EMERGENCE = {
  emergence_percent: percent,
  survival_percent: (value, { emergence_percent: emergence }) => (emergence == null ? percent(value) : null),
  manual_emergence_percent: percent,
  count_minus_manual: (value) => number(value, 0, "exceptZero"),
  count_error_percent: (value) => `${number(value, 1, "exceptZero")}%`,
};

/** The terms of a list, for those of the figures that are known. */
export function terms(formats, figures) {
  const title = (name) =>
    name === "trait" ? sayOr(`trait.${figures.trait_name.toLowerCase()}`, figures.trait_name) : say(`figure.${name}`);
  return Object.entries(formats).flatMap(([name, format]) => {
    const text = figures[name] == null ? null : format(figures[name], figures);
    return text == null ? [] : [element("dt", {}, title(name)), element("dd", {}, text)];
  });
}

/** A table of lines named by their `key`, with those of the columns that have values. It is hidden if it is empty. */
export function fillLines(table, lines, key, columns) {
  const known = columns.filter((name) => lines.some((line) => line[name] != null));
  const rows = lines.slice(0, LISTED_LINES).map((line) => [line[key], ...known.map((name) => number(line[name], 1))]);
  if (lines.length > LISTED_LINES) rows.push([say("report.more-lines")]);
  table.closest(".lines").hidden = !lines.length;
  fillTable(
    table,
    [key, ...known].map((name) => say(`column.${name}`)),
    rows,
  );
}
