// What stays in sight on every tab: the total, running jobs, and jobs that failed.

import { remove } from "./api.js";
import { $, button, element, fileName, warning } from "./dom.js";
import { command, refreshField } from "./field.js";
import { state, watch } from "./state.js";
import { number, say } from "./words.js";

const bars = new Map(); // By job. They are kept, so that a click on Cancel cannot miss.

export function progressBar(cancel) {
  const [label, bar, stop] = [element("span"), element("progress"), button("", cancel)];
  const box = element("div", { className: "job" }, element("div", { className: "spread" }, label, stop), bar);
  $("jobs").append(box);
  const show = (text, fraction) => {
    stop.textContent = say("cancel");
    label.textContent = bar.ariaLabel = fraction == null ? `${text}…` : `${text} · ${Math.floor(100 * fraction)}%`;
    if (fraction == null) bar.removeAttribute("value");
    else bar.value = fraction;
  };
  return { show, close: () => box.remove() };
}

function renderJobs() {
  for (const [id, bar] of bars) {
    if (!state.jobs.some((job) => job.id === id)) bars.delete(id) && bar.close();
  }
  for (const { id, kind, state: progress, stage, fraction } of state.jobs) {
    if (!bars.has(id))
      bars.set(
        id,
        progressBar(() => remove(`jobs/${id}`).then(refreshField)),
      );
    const isBetweenStages = !stage || fraction === 1;
    const text = progress === "waiting" ? say("job.waiting") : say(`job.${kind}`);
    bars.get(id).show(isBetweenStages ? text : stage, isBetweenStages ? null : fraction);
  }
}

function renderFailures() {
  const isRedone = state.failures.some(({ kind }) => ["overviews", "count", "update_report"].includes(kind));
  const errors = [...new Set(state.failures.map(({ error }) => error))];
  const retry = button(say(isRedone ? "retry" : "close"), () => command("/retry"));
  $("failures").replaceChildren(...(errors.length ? [warning(errors.join(" ")), retry] : []));
}

function byHand() {
  const changes = state.folder ? state.folder.scenes.map((scene) => scene.by_hand) : [state.result.by_hand];
  const [added, removed] = ["added", "removed"].map((kind) => changes.reduce((sum, one) => sum + one[kind], 0));
  return added || removed ? say("headline.by-hand", { added: number(added), removed: number(removed) }) : "";
}

function renderTotal() {
  const { result, folder, tab } = state;
  $("headline").hidden = !(result || folder) || tab === "open";
  if (!(result || folder)) return;
  const unit = folder ? (folder.count == null ? "no-total" : "in-images") : result.trial ? "trial-plants" : "plants";
  const model = (result ?? folder).model;
  $("total").textContent = number(folder ? folder.count : result.figures.count);
  $("total-unit").textContent = say(`headline.${unit}`, { images: number(folder?.scenes.length) });
  $("by-hand").textContent = byHand();
  $("counted-by").textContent =
    model === "starter" ? say("headline.starter") : say("headline.by", { model: fileName(model ?? "") });
}

watch(["jobs"], renderJobs);
watch(["failures"], renderFailures);
watch(["result", "folder", "tab"], renderTotal);
