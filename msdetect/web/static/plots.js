// Finding, numbering and moving plots. New plots are a draft, which changes no count until it is used.

import { address, get, remove } from "./api.js";
import { $, action, element, numberIn, showError, warning } from "./dom.js";
import { command, refreshField, setSettings } from "./field.js";
import { map, place } from "./map.js";
import { isRunning, refreshProject, sceneKey, state, watch } from "./state.js";
import { number, say } from "./words.js";

const MOST_LABELS = 400;
const [outlines, labels] = [L.layerGroup().addTo(map), L.layerGroup().addTo(map)];
let plots = [];
let latestRequest = 0;

const shownFile = () => state.tab === "plots" && state.scene && (state.settings.draft_plots ?? state.settings.plots);
const finishing = () => ({ margin: numberIn("plots-margin") ?? 0, field_map: $("plots-field-map").value || null });

/** What both finding and drawing need to know. */
export function plotLayout() {
  const numbering = { first_plot: numberIn("plots-first") ?? 1, serpentine: $("plots-serpentine").checked };
  return { rows: numberIn("plots-rows"), columns: numberIn("plots-columns"), ...numbering, ...finishing() };
}

/** Replace the draft, whose file nothing else needs. */
export async function showDraft(file) {
  const earlier = state.settings.draft_plots;
  await setSettings({ draft_plots: file });
  if (earlier && earlier !== state.settings.plots) await remove("file", { path: earlier });
  await Promise.all([refreshProject(), refreshField()]);
}

async function move(plot, from, to) {
  const offset = [to.lng - from.lng, to.lat - from.lat];
  const moved = command("/plots/move", {
    shapes: shownFile(),
    offset,
    plot: $("plots-together").checked ? null : plot,
  });
  await moved.finally(load);
  await refreshProject();
}

function drawLabels() {
  const inView = plots.filter(({ centre }) => map.getBounds().contains(centre));
  labels.clearLayers();
  for (const { name, centre, index } of inView.length <= MOST_LABELS ? inView : []) {
    const icon = L.divIcon({ className: "plot-label", html: element("span", {}, name), iconSize: null });
    const marker = L.marker(centre, { icon, draggable: true, keyboard: false });
    labels.addLayer(
      marker.on(
        "dragend",
        action(() => move(index, centre, marker.getLatLng())),
      ),
    );
  }
}

async function load() {
  const [request, shapes] = [++latestRequest, shownFile()];
  const plotId = state.settings.draft_plots ? null : state.settings.plot_id;
  const found = shapes ? await get("shapes/plots", { ...sceneKey(), shapes, plot_id: plotId }) : [];
  if (request !== latestRequest) return;
  const style = { color: state.settings.draft_plots ? "#46e8ff" : "white", weight: 3, fill: false, interactive: false };
  outlines.clearLayers();
  plots = found.map(({ name, rings }, index) => {
    const outline = L.polygon(
      rings.map((ring) => ring.map((point) => place(...point))),
      style,
    ).addTo(outlines);
    return { name, index, centre: rings.length ? outline.getBounds().getCenter() : place(-1e6, -1e6) };
  });
  $("plots-total").textContent = say(state.settings.draft_plots ? "plots.draft" : "plots.in-use", {
    plots: number(plots.length),
  });
  drawLabels();
}

function render() {
  const { settings, outcomes, scene } = state;
  $("plots-shown").hidden = !shownFile();
  $("plots-decision").hidden = !settings.draft_plots;
  $("plots-download").hidden = !(shownFile() && shownFile().startsWith("shapes/"));
  $("plots-download").href = address("file", { path: shownFile() });
  $("plots-notes").replaceChildren(
    ...((settings.draft_plots && outcomes.plots?.notes) || []).map((note) => warning(note)),
  );
  for (const unit of document.querySelectorAll(".scene-unit"))
    unit.textContent = say(scene?.pixel_metres ? "unit.m" : "unit.px");
  load().catch(showError);
}

$("find-plots").onclick = action(() =>
  command("/plots", { ...plotLayout(), start: $("plots-start").value, boundary: state.settings.boundary }),
);
$("nudge-plots").onclick = action(() => command("/plots", { nudge: shownFile() }));
$("use-plots").onclick = action(() =>
  setSettings({ plots: state.settings.draft_plots, draft_plots: null, plot_id: null }),
);
$("discard-plots").onclick = action(() => showDraft(null));
map.on("moveend", drawLabels);
watch(
  ["tab", "name", "settings", "outcomes", "jobs"],
  () => ($("find-plots").disabled = $("nudge-plots").disabled = isRunning("plots")),
);
watch(["tab", "name", "settings", "outcomes"], render);
