// A count's figures and files. The server computes them all; this only lays them out.

import { address, get } from "./api.js";
import { $, action, element, fileName, fillSelect, fillTable, numberIn, warning } from "./dom.js";
import { onDone, startJob } from "./jobs.js";
import { aboutResult, state, update, watch } from "./state.js";
import { number, say, sayOr, translated } from "./words.js";

const LISTED_PLOTS = 500;
const percent = (value) => `${number(value, 1)}%`;
const length = (value, { unit }) => `${number(value, 2)} ${say(`unit.${unit}`)}`;
const whole = (value) => number(value);
const FIGURES = {
  hectares: (value) => number(value, 3),
  plants_per_ha: whole,
  plants_per_10000_pixels: (value) => number(value, 2),
  count_in_plots: whole,
  rows: whole,
  missing: (value, { missing_percent: share }) => `${number(value)} (${percent(share)})`,
  likely_weeds: whole,
  row_spacing: length,
  plant_spacing: length,
};
const EMERGENCE = {
  emergence_percent: percent,
  manual_emergence_percent: percent,
  count_minus_manual: (value) => number(value, 0, "exceptZero"),
  count_error_percent: (value) => `${number(value, 1, "exceptZero")}%`,
};
let latestRequest = 0;

export const withEmergence = (about) => ({ ...about, seeds: numberIn("seeds"), manual: numberIn("manual") });

export async function showResult(about, { isNew = false } = {}) {
  if (isNew) $("seeds").value = $("manual").value = ""; // They were of other ground.
  const [request, scene] = [++latestRequest, state.scene.version];
  const result = await get("result", withEmergence(about));
  if (request === latestRequest && scene === state.scene.version) update({ result });
}

export const makeReport = (result, options) => startJob("report", { result, ...options }, { result });

async function reported(job, { result }) {
  if (state.result?.result === result) await showResult({ result, report: job.result.folder.replaceAll("\\", "/") });
}

const term = (name, value) => [element("dt", {}, name), element("dd", {}, value)];

function terms(formats, figures) {
  const known = Object.entries(formats).filter(([name]) => figures[name] != null);
  return known.flatMap(([name, format]) => term(say(`figure.${name}`), format(figures[name], figures)));
}

function renderFigures({ figures, summary }) {
  const all = { ...summary, ...figures };
  const { trait, trait_name: name, trait_probability: probability } = figures;
  $("figures").replaceChildren(
    ...terms(FIGURES, all),
    ...term(sayOr(`trait.${name.toLowerCase()}`, name), trait ? `${trait} (${percent(100 * probability)})` : say("unknown")),
    ...term(say("figure.size"), `${number(figures.width)} × ${number(figures.height)}`),
  );
  $("emergence").replaceChildren(...terms(EMERGENCE, all));
}

function renderPlots(plots = []) {
  const columns = ["count", "missing", "emergence_percent"].filter((name) => plots.some((plot) => plot[name] != null));
  const rows = plots.slice(0, LISTED_PLOTS).map((plot) => [plot.plot, ...columns.map((name) => number(plot[name], 1))]);
  if (plots.length > LISTED_PLOTS) rows.push([say("report.more-plots")]);
  $("plots-part").hidden = !plots.length;
  fillTable($("plot-table"), ["plot", ...columns].map((name) => say(`column.${name}`)), rows);
}

function renderFiles({ files, report }) {
  const link = (path) => element("a", { href: address("file", { path }), download: "" }, fileName(path));
  const firstOfName = files.filter((path, at) => files.findIndex((other) => fileName(other) === fileName(path)) === at);
  $("files").replaceChildren(...firstOfName.map((path) => element("li", {}, link(path))));
  $("report-download").hidden = !report;
  $("report-download").href = address("file", { path: `${report}/report.html` });
  $("archive").href = address("archive", aboutResult());
}

function render() {
  const { result, project } = state;
  if (!result) return;
  $("headline").replaceChildren(
    element("strong", { id: "total" }, number(result.figures.count)),
    say(result.trial ? "report.trial-plants" : "report.plants"),
    element("p", { className: "hint" }, say("report.by", { model: result.model })),
  );
  $("doubts").replaceChildren(...[...result.doubts, ...(result.summary?.notes ?? [])].map(translated).map(warning));
  $("trial-next").hidden = !result.trial;
  fillSelect($("sowing"), [["", say("none")], ...project.tables.map((table) => [table, table])]);
  renderFigures(result);
  renderPlots(result.summary?.plots);
  renderFiles(result);
}

$("seeds").oninput = $("manual").oninput = action(() => showResult(aboutResult()));
$("trial-correct").onclick = () => update({ tab: "correct" });
$("report-form").onsubmit = action(() => {
  const spacings = { row_spacing: numberIn("row-spacing"), plant_spacing: numberIn("plant-spacing") };
  return makeReport(state.result.result, { plots: $("plots").value || null, sowing: $("sowing").value || null, ...spacings });
});
onDone("report", reported);
watch(["result", "project"], render);
