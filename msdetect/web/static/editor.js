// One patch being corrected: its undo history, and the saving of every change as it is made.

import { put } from "./api.js";

const RETRY_MS = 2000;

export class Editor {
  #past = [];
  #future = [];
  #isSaving = false;
  hasUnsaved = false;
  isOffline = false;

  /** `patch` is changed in place. `changed()` is called after each edit and save, and `refused(error)` if one fails. */
  constructor(patch, changed, refused) {
    Object.assign(this, { patch, changed, refused });
  }

  get canUndo() { return this.#past.length > 0; }
  get canRedo() { return this.#future.length > 0; }

  /** Remove the plant nearest to a point if one is within reach, or else add one like the others. */
  toggle(x, y, leastReach) {
    const { plants } = this.patch;
    const sides = plants.map(({ box }) => (box[2] - box[0] + box[3] - box[1]) / 2).sort((a, b) => a - b);
    const half = (sides[sides.length >> 1] ?? 0) / 2;
    const distances = plants.map(({ box }) => Math.hypot((box[0] + box[2]) / 2 - x, (box[1] + box[3]) / 2 - y));
    const nearest = Math.min(...distances);
    if (nearest <= Math.max(leastReach, half / 2)) {
      this.edit({ plants: plants.filter((_, index) => index !== distances.indexOf(nearest)) });
    } else {
      const name = plants[distances.indexOf(nearest)]?.name ?? "plant";
      this.edit({ plants: [...plants, { box: [x - half, y - half, x + half, y + half], name }] });
    }
  }

  edit(changes) {
    this.#future = [];
    this.#step(changes, this.#past);
  }

  undo() { if (this.canUndo) this.#step(this.#past.pop(), this.#future); }
  redo() { if (this.canRedo) this.#step(this.#future.pop(), this.#past); }

  #step(changes, history) {
    history.push({ plants: this.patch.plants, complete: this.patch.complete });
    Object.assign(this.patch, changes);
    this.hasUnsaved = true;
    this.changed();
    this.#save();
  }

  /** One request at a time, each with the latest state, until the server has it. */
  async #save() {
    if (this.#isSaving) return;
    this.#isSaving = true;
    while (this.hasUnsaved) {
      const { patch, revision, plants, complete } = this.patch;
      try {
        const saved = await put("patches", { patch, revision, plants, complete });
        this.hasUnsaved = plants !== this.patch.plants || complete !== this.patch.complete;
        Object.assign(this.patch, { revision: saved.revision }, this.hasUnsaved ? {} : { complete: saved.complete });
        this.isOffline = false;
      } catch (error) {
        this.isOffline = this.hasUnsaved = !error.status;
        if (error.status) this.refused(error);
      }
      this.changed();
      if (this.isOffline) await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
    }
    this.#isSaving = false;
  }
}
