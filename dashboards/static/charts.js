// Draws each .chart from the series in its data attribute: [{label, times, values}].

const DARK = matchMedia("(prefers-color-scheme: dark)");
// Okabe and Ito's palette, which stays distinct under colour blindness.
const COLOURS = ["#009e73", "#d55e00", "#0072b2", "#cc79a7", "#e69f00", "#56b4e9", "#888888"];
const HEIGHT = 185;
const AXIS_MARGIN = 18;
const DIGIT_WIDTH = 8;
const CHARTS = [...document.querySelectorAll(".chart")];
const linesOf = (element) => JSON.parse(element.dataset.series);
// A target keeps its colour from chart to chart.
const LABELS = [...new Set(CHARTS.flatMap(linesOf).map(({ label }) => label))].sort();

// Ticks less than a day apart show the time, with the date below the first of each day.
function timeTicks(_plot, ticks, _axis, _space, step) {
  const times = ticks.map((tick) => new Date(tick * 1000));
  const year = step >= 28 * 86400 ? "numeric" : undefined;
  const dates = times.map((time) => time.toLocaleDateString([], { year, month: "short", day: "numeric" }));
  if (step >= 86400) return dates;
  const clock = { timeStyle: step < 60 ? "medium" : "short", hourCycle: "h23" };
  return times.map((time, at) => time.toLocaleTimeString([], clock) + (dates[at] === dates[at - 1] ? "" : `\n${dates[at]}`));
}

// The axis is as wide as its longest number, or the first digits would be cut off.
function axisWidth(_plot, labels) {
  return AXIS_MARGIN + DIGIT_WIDTH * Math.max(0, ...(labels ?? []).map((label) => label.length));
}

function draw(element) {
  const lines = linesOf(element);
  const style = getComputedStyle(element.closest(".card"));
  const grid = { stroke: style.borderTopColor, width: 1 };
  const axis = { stroke: style.color, grid, ticks: grid, font: `11px ${style.fontFamily}` };
  const wholeNumbers = [0, 1, 2, 3, 4, 5, 6, 7, 8].flatMap((power) => [1, 2, 5].map((step) => step * 10 ** power));
  const series = lines.map(({ label }) => ({
    label,
    stroke: COLOURS[LABELS.indexOf(label) % COLOURS.length],
    dash: LABELS.indexOf(label) < COLOURS.length ? [] : [6, 4],
    width: 2,
    points: { show: false },
    value: (_plot, value) => value?.toLocaleString() ?? "",
    paths: uPlot.paths.stepped({ align: 1 }),
  }));
  const options = {
    width: element.clientWidth,
    height: HEIGHT,
    series: [{ value: (_plot, time) => (time ? new Date(time * 1000).toLocaleString() : "") }, ...series],
    axes: [{ ...axis, space: 80, size: 44, values: timeTicks }, { ...axis, incrs: wholeNumbers, size: axisWidth }],
    scales: { y: { range: (_plot, _least, most) => [0, Math.max(1, most * 1.08)] } },
  };
  element.replaceChildren();
  return new uPlot(options, [lines[0].times, ...lines.map(({ values }) => values)], element);
}

for (const element of CHARTS) {
  let plot = draw(element);
  new ResizeObserver(() => plot.setSize({ width: element.clientWidth, height: HEIGHT })).observe(element);
  DARK.addEventListener("change", () => {
    plot.destroy();
    plot = draw(element);
  });
}
