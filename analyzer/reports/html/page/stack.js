// A mixed Python and native stack, innermost first, with the libraries' frames folded.
import { element } from "./dom.js";
import { countText } from "./units.js";

function frameView(frame) {
  return element(
    "div",
    frame.isOwn ? "frame own" : "frame",
    element("span", "language", frame.isPython ? "Python" : "native"),
    element("span", "", frame.name || "(no name)"),
    frame.place !== frame.name && element("span", "", frame.place),
  );
}

function sourceView({ first, line, lines, mayHaveChanged }) {
  const rows = lines.map((text, place) =>
    element(
      "span",
      first + place === line ? "hit" : "",
      `${`${first + place}`.padStart(4)}  ${text}`,
    ),
  );
  const doubt = mayHaveChanged && element("span", "hint", "This file is newer than the trace.");
  return element("pre", "source", ...rows, doubt);
}

function foldedView(frames) {
  const called = frames.findLast((frame) => frame.name)?.name;
  const label = countText(frames.length, "library frame") + (called ? `, from ${called}` : "");
  const view = element("details", "folded", element("summary", "", label));
  view.addEventListener("toggle", () => view.append(...frames.map(frameView)), { once: true });
  return view;
}

export function stackView(data, stack) {
  const view = element("div", "stack");
  const waiting = [];
  const fold = () => waiting.length > 0 && view.append(foldedView(waiting.splice(0)));
  stack.frames.forEach((number, depth) => {
    const frame = data.frames[number];
    if (!frame.isOwn) {
      waiting.push(frame);
      return;
    }
    fold();
    view.append(frameView(frame));
    const source = stack.sources.find((each) => each.depth === depth);
    if (source) view.append(sourceView(source));
  });
  fold();
  if (stack.isCut) view.append(element("p", "hint", "The stack was cut here."));
  return view;
}
