// The open field: reading the server's view of it, and sending changes and commands.

import { address, get, request } from "./api.js";
import { showError } from "./dom.js";
import { Outbox } from "./outbox.js";
import { NO_FIELD, refreshProject, state, update, watch } from "./state.js";
import { language } from "./words.js";

const BUSY_MS = 300;
const IDLE_MS = 3000;
let wanted = null; // The field whose view is being asked for.
let latestRequest = 0;
let timer = null;

const changes = new Outbox("changes", {
  isFinal: ({ status }) => status < 500,
  changed: (saved) => {
    latestRequest++; // An answer that is on its way would undo the change.
    if (changes.isEmpty) askAgainIn(saved && !saved.body.page ? 0 : BUSY_MS);
  },
});

export const fieldAddress = (path, query) => address(`field${path}`, { name: state.name, ...query });

export async function openField(name) {
  wanted = name;
  await changes.send();
  const view = name ? await get("field", { name }) : { page: {} };
  if (name !== wanted) return;
  latestRequest++;
  update({ ...NO_FIELD, patches: [], ...view });
  askAgainIn(BUSY_MS);
}

export async function refreshField() {
  const [request, { name, jobs }] = [++latestRequest, state];
  if (!name || name !== wanted) return;
  try {
    const { page, settings, ...view } = await get("field", { name }); // `page` is the page's own once it is open.
    if (request !== latestRequest || name !== wanted) return;
    update({ ...NO_FIELD, ...view, settings: changes.isEmpty ? settings : state.settings });
    if (jobs.some(({ id }) => !view.jobs.some((job) => job.id === id))) await refreshProject();
  } finally {
    if (request === latestRequest) askAgainIn(state.busy ? BUSY_MS : IDLE_MS);
  }
}

function askAgainIn(milliseconds) {
  clearTimeout(timer);
  timer = setTimeout(() => refreshField().catch(showError), milliseconds);
}

export function setSettings(settings) {
  update({ settings: { ...state.settings, ...settings } });
  return changes.add("PATCH", fieldAddress(""), { settings });
}

/** Store something that should be there after a reload. */
export function keep(page) {
  if (!state.name || Object.entries(page).every(([key, value]) => String(value) === String(state.page[key]))) return;
  changes.add("PATCH", fieldAddress(""), { page });
  update({ page: { ...state.page, ...page } });
}

export const showCount = (name, result) => changes.add("PATCH", address("field", { name }), { result });

/** Resolves when the server has the changes so far. */
export const sendChanges = () => changes.send();

/** Ask for something that needs all the changes so far, and show what came of it. */
export async function command(path, body = {}, method = "POST", query = {}) {
  const url = fieldAddress(path, query);
  await changes.send();
  await request(method, url, body);
  await refreshField();
}

watch(["name"], () => {
  if (state.name && state.settings.language !== language) setSettings({ language }); // For the downloaded report.
});
