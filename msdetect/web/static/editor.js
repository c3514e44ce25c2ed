// Edits to a count or a patch: saving them, and undoing them. An edit has plants `added` and plants `removed`.

import { fieldAddress } from "./field.js";
import { Outbox } from "./outbox.js";
import { recall, remember, state } from "./state.js";

const SAME_PLACE = 0.05; // Pixels, as on the server.
const UNDO_STEPS = 200;
const listeners = [];

export const edits = new Outbox("edits", {
  isFinal: ({ status }) => status === 422,
  changed: (saved) =>
    listeners.forEach((listener) => listener(saved?.url === fieldAddress("/edits") ? saved.body : null)),
});

/** `listener(saved)` is called when an edit is made or fails, and with the edit when one of this field is saved. */
export const onEdit = (listener) => listeners.push(listener);
export const centreOf = ({ box }) => [(box[0] + box[2]) / 2, (box[1] + box[3]) / 2];
export const distance = (plant, [x, y]) => Math.hypot(centreOf(plant)[0] - x, centreOf(plant)[1] - y);

export function applied(plants, { added = [], removed = [] }) {
  const marks = [...added, ...removed].map(centreOf);
  return [...plants.filter((plant) => marks.every((mark) => distance(plant, mark) > SAME_PLACE)), ...added];
}

/** The plants of a patch, or of the count for null, with the edits that are not saved yet. */
export function withUnsaved(plants, patch) {
  const unsaved = edits.waiting.filter(({ url, body }) => url === fieldAddress("/edits") && body.patch === patch);
  return unsaved.map(({ body }) => body).reduce(applied, plants);
}

const historyName = () => `history ${state.name} ${state.patch}`;
export const history = () => recall(historyName()) ?? { past: [], future: [] };
export const forgetHistory = () => remember(historyName(), null);
export const send = (edit) => edits.add("POST", fieldAddress("/edits"), { patch: state.patch, ...edit });

export function edit({ added = [], removed = [] }) {
  remember(historyName(), { past: [...history().past.slice(-UNDO_STEPS), { added, removed }], future: [] });
  send({ added, removed });
}

function reverse(from, to) {
  const steps = history();
  const last = steps[from].pop();
  if (!last) return;
  const opposite = { added: last.removed, removed: last.added };
  steps[to].push(opposite);
  remember(historyName(), steps);
  send(opposite);
}

export const undo = () => reverse("past", "future");
export const redo = () => reverse("future", "past");
