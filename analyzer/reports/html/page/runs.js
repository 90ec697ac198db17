// The table of runs. Only the rows that are shown become elements.
import { button, byId, element } from "./dom.js";
import { changeText, countText, numberText, sizeText, timeText } from "./units.js";

const FIRST_ROWS = 12;
const COLUMNS = [
  { title: "Run", key: (run) => run.id, text: String },
  { title: "Name", key: (run) => run.name, style: "words name" },
  { title: "Process", key: (run) => run.process.label, style: "words" },
  { title: "Time", key: (run) => run.duration, text: timeText, largestFirst: true },
  { title: "Peak", key: (run) => run.peak, text: sizeText, largestFirst: true },
  { title: "Left", key: (run) => run.left, text: sizeText, largestFirst: true },
  { title: "Change", key: (run) => run.change, text: changeText, largestFirst: true },
];

export class RunTable {
  #runs;
  #columns;
  #onPick;
  #process;
  #sortedBy = COLUMNS[0];
  #descending = false;
  #most = FIRST_ROWS;

  constructor({ runs, processes }, onPick) {
    this.#runs = runs;
    this.#onPick = onPick;
    const isShared = runs.some((run) => run.process !== runs[0].process);
    this.#columns = COLUMNS.filter((column) => isShared || column.title !== "Process");
    byId("runs").hidden = runs.length === 0;
    byId("only-label").hidden = !isShared;
    byId("only").checked = isShared && processes.some((process) => process.isRank);
    for (const column of this.#columns) {
      const sorter = button("", column.title, () => this.#sortBy(column));
      document.querySelector("thead tr").append(element("th", column.style, sorter));
    }
    for (const id of ["search", "only"]) byId(id).addEventListener("input", () => this.#draw());
    byId("more").addEventListener("click", () => {
      this.#most += Math.min(this.#most * 4, 1000);
      this.#draw();
    });
    this.#draw();
  }

  follow(process) {
    this.#process = process;
    this.#draw();
  }

  #sortBy(column) {
    this.#descending = column === this.#sortedBy ? !this.#descending : Boolean(column.largestFirst);
    this.#sortedBy = column;
    this.#draw();
  }

  #matching() {
    const words = byId("search").value.toLowerCase().split(" ");
    const only = byId("only").checked && this.#process;
    const { key, text } = this.#sortedBy;
    const compare = text ? (a, b) => a - b : new Intl.Collator("en", { numeric: true }).compare;
    const sign = this.#descending ? -1 : 1;
    return this.#runs
      .filter((run) => !only || run.process === only)
      .filter((run) => words.every((word) => run.name.toLowerCase().includes(word)))
      .sort((a, b) => sign * compare(key(a), key(b)));
  }

  #cell(run, { title, key, text = String, style }) {
    const label = text(key(run));
    return element(
      "td",
      style,
      title === "Name" ? button("", label, () => this.#onPick(run)) : label,
    );
  }

  #draw() {
    const runs = this.#matching();
    const rows = runs
      .slice(0, this.#most)
      .map((run) => element("tr", "", ...this.#columns.map((column) => this.#cell(run, column))));
    document.querySelector("tbody").replaceChildren(...rows);
    document.querySelectorAll("th").forEach((heading, place) => {
      const order = this.#descending ? "descending" : "ascending";
      heading.setAttribute("aria-sort", this.#columns[place] === this.#sortedBy ? order : "none");
    });
    byId("run-count").textContent =
      `${numberText(rows.length)} of ${countText(runs.length, "run")}. Click a name to see what it left.`;
    byId("more").hidden = rows.length === runs.length;
  }
}
