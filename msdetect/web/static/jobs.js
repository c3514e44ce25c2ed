// Starting jobs and showing their progress. A reloaded page picks its jobs up again.

import { get, post, remove } from "./api.js";
import { $, action, element, showError } from "./dom.js";
import { recall, remember } from "./state.js";
import { say, translated } from "./words.js";

const POLL_MS = 250;
const PATIENCE = 20; // Polls in a row that may go unanswered.
const endings = {};
const running = new Map();

/** `ending(job, context)` runs when a job of this kind is done. */
export function onDone(kind, ending) {
  endings[kind] = ending;
}

export async function startJob(kind, options, context) {
  await follow((await post(`jobs/${kind}`, options)).id, context);
}

export function resumeJobs() {
  for (const [id, context] of recall("jobs") ?? []) follow(id, context).catch(showError);
}

export function progressBar(cancel) {
  const [label, bar] = [element("span"), element("progress")];
  const button = element("button", { onclick: action(cancel) }, say("cancel"));
  const box = element("div", { className: "job" }, element("div", { className: "spread" }, label, button), bar);
  $("jobs").append(box);
  const show = (text, fraction) => {
    label.textContent = bar.ariaLabel = fraction == null ? `${text}…` : `${text} · ${Math.floor(100 * fraction)}%`;
    if (fraction == null) bar.removeAttribute("value");
    else bar.value = fraction;
  };
  return { show, close: () => box.remove() };
}

async function follow(id, context) {
  if (running.has(id)) return;
  remember("jobs", [...running.set(id, context)]);
  const bar = progressBar(() => remove(`jobs/${id}`));
  try {
    const job = await untilEnded(id, bar);
    if (job.state === "failed") throw new Error(translated(job.error));
    if (job.state === "done") endings[job.kind](job, context).catch(showError);
  } finally {
    bar.close();
    running.delete(id);
    remember("jobs", [...running]);
  }
}

async function untilEnded(id, bar) {
  for (let unanswered = 0; ; await new Promise((resolve) => setTimeout(resolve, POLL_MS))) {
    try {
      const job = await get(`jobs/${id}`);
      if (job.state !== "waiting" && job.state !== "running") return job;
      const isBetweenStages = !job.stage || job.fraction === 1;
      const text = job.state === "waiting" ? say("job.waiting") : say(`job.${job.kind}`);
      bar.show(isBetweenStages ? text : translated(job.stage), isBetweenStages ? null : job.fraction);
      unanswered = 0;
    } catch (error) {
      if (error.status || ++unanswered > PATIENCE) throw error;
    }
  }
}
