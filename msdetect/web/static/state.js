// What this browser tab is looking at. The server keeps none of it, so tabs cannot disturb each other.

import { get } from "./api.js";

export const state = { tab: "open", project: null, scene: null, result: null, trained: null };
const watchers = [];

/** Call `render` whenever one of these parts of the state, or the language, changes. */
export function watch(parts, render) {
  watchers.push([[...parts, "language"], render]);
}

export function update(changes) {
  Object.assign(state, changes);
  remember("view", { tab: state.tab, scene: state.scene?.key, result: aboutResult(), trained: state.trained });
  for (const [parts, render] of watchers) if (parts.some((part) => part in changes)) render();
}

export const aboutResult = () => state.result && { result: state.result.result, report: state.result.report };
export const refreshProject = async () => update({ project: await get("project") });

// These last through a reload.
export const remember = (name, value) => sessionStorage.setItem(name, JSON.stringify(value));
export const recall = (name) => JSON.parse(sessionStorage.getItem(name));
