// A count's figures, tables and files, and the settings of its report.

import { warnings } from "./count.js";
import { $, element, fileName, fillSelect } from "./dom.js";
import { edits } from "./editor.js";
import { fieldAddress, sendChanges, setSettings } from "./field.js";
import { EMERGENCE, FIGURES, fillLines, terms } from "./figures.js";
import { nextCheck } from "./patches.js";
import { go, state, watch } from "./state.js";
import { dateAndTime, number, say } from "./words.js";

const CHECK_PATCHES = 20;

/** The server holds a download back until the files have the latest changes. */
const download = (file) => fieldAddress("/download", { file });

function renderFiles({ files, report }) {
  const names = [...new Set(files.map(fileName))];
  $("files").replaceChildren(
    ...names.map((name) => element("li", {}, element("a", { href: download(name), download: "" }, name))),
  );
  $("report-download").hidden = !report;
  $("report-download").href = download("report.html");
  $("table-download").hidden = !state.folder;
  $("table-download").href = download("scenes.xlsx");
  $("archive").href = download();
}

function renderScenes(summary) {
  const reported = (path) => summary?.scenes?.find(({ source }) => source && fileName(source) === fileName(path));
  const scenes = (state.folder?.scenes ?? []).map((one) => ({
    ...reported(one.path),
    ...one,
    scene: fileName(one.path),
  }));
  fillLines($("scene-table"), scenes, "scene", ["count", "plants_per_ha", "missing"]);
}

function render() {
  const shown = state.result ?? state.folder;
  if (!shown) return;
  const { summary, figures, scouting } = shown;
  const all = { ...summary, ...scouting, ...figures };
  const dates = summary?.dates?.length > 1 ? summary.dates : [];
  const ofPlots = (summary?.plots ?? []).filter(({ plot }) => plot != null && summary.covers === "plots");
  $("report-warnings").replaceChildren(...warnings());
  $("figures").replaceChildren(...terms(FIGURES, all));
  $("emergence").replaceChildren(...terms(EMERGENCE, all));
  fillLines($("plot-table"), ofPlots, "plot", ["count", "missing", "emergence_percent", "survival_percent"]);
  fillLines($("date-table"), dates, "date", ["count", "lost", "new", "survival_percent"]);
  renderScenes(summary);
  renderFiles(shown);
}

function renderDates() {
  const own = state.scene?.results.map(({ result }) => result) ?? [];
  const others = (state.project?.counts ?? []).filter(({ result, trial }) => !trial && !own.includes(result));
  const title = (one) =>
    `${one.image} · ${say("count.plants", { count: number(one.count) })} · ${one.date ?? dateAndTime(one.time)}`;
  fillSelect(
    $("earlier"),
    [["", say("none")], ...others.map((one) => [one.result, title(one)])],
    state.settings.earlier ?? "",
  );
}

function renderCheck() {
  const checks = state.patches.filter(({ check }) => check);
  const { interval } = state.result?.summary ?? {};
  const progress = { checked: checks.filter(({ complete }) => complete).length, drawn: checks.length };
  $("check-progress").textContent = say(checks.length ? "check.progress" : "check.hint", progress);
  $("check-draw").textContent = say(checks.length ? "check.more" : "check.draw", { patches: CHECK_PATCHES });
  $("check-draw").disabled = state.settings.check > checks.length && state.busy;
  $("check-next").hidden = !nextCheck();
  $("interval").hidden = !interval;
  if (interval)
    $("interval").textContent = say("check.interval", {
      total: number(interval.total),
      low: number(interval.low),
      high: number(interval.high),
    });
}

$("panel-report").onclick = async (event) => {
  const link = event.target.closest("a[download]");
  if (!link) return;
  event.preventDefault();
  await Promise.all([sendChanges(), edits.send()]);
  element("a", { href: link.href, download: "" }).click();
};
$("check-draw").onclick = () =>
  setSettings({ check: state.patches.filter(({ check }) => check).length + CHECK_PATCHES });
$("check-next").onclick = () => go({ tab: "correct", patch: nextCheck().patch });
watch(["name", "result", "folder"], render);
watch(["project", "scene", "settings"], renderDates);
watch(["result", "patches", "settings", "busy"], renderCheck);
