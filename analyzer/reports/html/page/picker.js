// Picks one of a lane's moments: its kind, and for a run's boundary the run's number.
import { byId } from "./dom.js";

const KIND_NAMES = {
  start: "the start of the process",
  begin: "the beginning of run",
  end: "the end of run",
  peak: "the peak",
  failure: "running out of memory",
  exit: "the end of the process",
};

export class Picker {
  #kind;
  #run;
  #name;
  #moments = [];

  constructor(id, onChange) {
    [this.#kind, this.#run, this.#name] = ["kind", "run", "name"].map((part) =>
      byId(`${id}-${part}`),
    );
    for (const input of [this.#kind, this.#run]) input.addEventListener("input", onChange);
  }

  offer(moments) {
    this.#moments = moments;
    const kinds = new Set(moments.map((moment) => moment.kind));
    const names = Object.entries(KIND_NAMES).filter(([kind]) => kinds.has(kind));
    this.#kind.replaceChildren(...names.map(([kind, name]) => new Option(name, kind)));
  }

  set(kind, runId) {
    if (this.#moments.some((moment) => moment.kind === kind)) this.#kind.value = kind;
    if (runId) this.#run.value = runId;
  }

  // The place of the nearest moment that the lane has.
  choose() {
    const wanted = Number(this.#run.value);
    const distances = this.#moments.map(({ kind, run }) =>
      kind === this.#kind.value ? Math.abs((run?.id ?? wanted) - wanted) : Infinity,
    );
    const place = distances.indexOf(distances.reduce((a, b) => Math.min(a, b)));
    const { run } = this.#moments[place];
    this.#run.style.visibility = run ? "visible" : "hidden";
    const note = run && run.id !== wanted ? `the nearest is run ${run.id}, ` : "";
    this.#name.textContent = run ? note + run.name : "";
    return place;
  }
}
