// Figures, as the text report writes them.

export const numberText = (number) => number.toLocaleString("en-US");

export const countText = (count, noun) => `${numberText(count)} ${noun}${count === 1 ? "" : "s"}`;

export function sizeText(bytes) {
  if (bytes < 1024) return countText(Math.round(bytes), "byte");
  const power = Math.min(Math.floor(Math.log2(bytes) / 10), 6);
  return `${Number((bytes / 1024 ** power).toPrecision(4))} ${" KMGTPE"[power]}iB`;
}

export const changeText = (bytes) =>
  bytes === 0 ? "" : `${bytes > 0 ? "+" : "−"}${sizeText(Math.abs(bytes))}`;

export function timeText(nanoseconds, digits = 3) {
  const [scale, unit] = nanoseconds >= 1e9 ? [1e9, "s"] : [1e6, "ms"];
  return `${Number((nanoseconds / scale).toPrecision(digits))} ${unit}`;
}
