// A card for each finding, and for each request that was refused.
import { byId, element, PALETTE, swatch } from "./dom.js";
import { stackView } from "./stack.js";
import { numberText, sizeText } from "./units.js";

function seriesView({ series, isCount }) {
  const top = Math.max(...series, 1);
  const [svg, path] = ["svg", "path"].map((tag) =>
    document.createElementNS("http://www.w3.org/2000/svg", tag),
  );
  const steps = series.map(
    (value, place) => `V${(100 - (value / top) * 96).toFixed(1)}H${place + 1}`,
  );
  path.setAttribute("d", `M0,110${steps.join("")}V110`);
  svg.setAttribute("viewBox", `0 0 ${series.length} 100`);
  svg.setAttribute("preserveAspectRatio", "none");
  svg.append(path);
  const text = isCount ? numberText : sizeText;
  const ends = [...new Set([series[0], series.at(-1)])].map((value) => text(value));
  const caption = `The site after each run: ${ends.join(" to ")}`;
  return element("figure", "", svg, element("figcaption", "hint", caption));
}

function findingBody(data, finding) {
  const terms = finding.facts.flatMap(([label, value, isCode]) => [
    element("dt", "", label),
    element("dd", "", isCode ? element("code", "", value) : value),
  ]);
  const series = finding.series.length > 1 && seriesView(finding);
  return [
    element("div", "columns", element("dl", "", ...terms), series),
    stackView(data, finding.stack),
  ];
}

function findingCard(data, finding, place) {
  const badge = element("span", "badge", finding.verdict);
  const site = element("code", "", finding.site);
  const title = element("summary", "title", badge, " ", finding.title, site);
  const card = element("details", `card finding ${finding.tone}`, title);
  const fill = () => card.append(...findingBody(data, finding));
  card.open = place === 0 || (finding.tone === "fail" && place < 3);
  if (card.open) fill();
  else card.addEventListener("toggle", fill, { once: true });
  return card;
}

function failureCard(data, failure) {
  const colours = [
    "var(--fail)",
    "var(--warn)",
    ...PALETTE.slice(5, 8),
    PALETTE.at(-1),
    "var(--rule)",
  ];
  const [bar, parts] = [element("div", "bar"), element("ul", "parts")];
  failure.parts.forEach(([label, bytes], place) => {
    if (bytes === 0) return;
    const part = element("span");
    Object.assign(part.style, { flexGrow: bytes, background: colours[place] });
    bar.append(part);
    parts.append(element("li", "", swatch(colours[place]), `${sizeText(bytes)} ${label}`));
  });
  return element(
    "div",
    "card fail",
    element("p", "title", failure.title),
    bar,
    parts,
    element("pre", "", failure.story),
    element(
      "details",
      "",
      element("summary", "hint", "The request's stack"),
      stackView(data, failure.stack),
    ),
  );
}

export function showFindings(data) {
  const fill = (id, cards) => {
    byId(id).append(...cards);
    byId(id).hidden = cards.length === 0;
  };
  const notice = ([kind, text]) => element("li", "warn", element("span", "badge", kind), " ", text);
  fill("notices", data.notices.map(notice));
  fill(
    "failures",
    data.failures.map((failure) => failureCard(data, failure)),
  );
  fill(
    "findings",
    data.findings.map((finding, place) => findingCard(data, finding, place)),
  );
  if (data.failures.length > 0 || data.findings.some(({ tone }) => tone === "fail")) {
    byId("memory").before(byId("failures"), byId("findings"));
  }
  const more = data.findingCount - data.findings.length;
  if (more > 0) {
    byId("findings").append(element("p", "hint", `${numberText(more)} more are in --format json.`));
  }
}
