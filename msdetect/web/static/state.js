// What the page shows. Apart from the tab and the patch, which are in the address, it is a copy of the server's.

import { get } from "./api.js";

/** The parts of the server's view of a field, as they are while none is open. */
export const NO_FIELD = {
  name: null,
  settings: {},
  model: null,
  needs: null,
  scene: null,
  result: null,
  members: [],
  folder: null,
  jobs: [],
  failures: [],
  outcomes: {},
  unlearnt: 0,
  chat: [],
  answering: false,
  busy: false,
};
export const state = {
  tab: "open",
  patch: null,
  project: null,
  page: {},
  patches: [],
  arePlantsDrawn: false,
  ...NO_FIELD,
};
const watchers = [];

/** Call `render` whenever one of these parts of the state, or the language, changes. */
export function watch(parts, render) {
  watchers.push([[...parts, "language"], render]);
}

export function update(changes) {
  const changed = Object.keys(changes).filter((part) => JSON.stringify(changes[part]) !== JSON.stringify(state[part]));
  Object.assign(state, changes);
  for (const [parts, render] of watchers) if (parts.some((part) => changed.includes(part))) render();
}

export const refreshProject = async () => update({ project: await get("project") });
export const sceneKey = () => ({ scene: state.name, source_bands: state.settings.source_bands });
export const isRunning = (...kinds) => state.jobs.some(({ kind }) => kinds.includes(kind));

/** Show another field, tab or patch. The browser's Back button undoes it. */
export function go(changes) {
  const place = Object.entries({ field: state.name, tab: state.tab, ...changes }).filter(([, value]) => value);
  location.hash = new URLSearchParams(place);
}

// For what the server does not have yet. These last through a reload of this browser tab.
export const remember = (name, value) => sessionStorage.setItem(name, JSON.stringify(value));
export const recall = (name) => JSON.parse(sessionStorage.getItem(name));
