// Draws each .chart from the series in its data attribute: [{label, times, values}].

const DARK = matchMedia("(prefers-color-scheme: dark)");
// Okabe and Ito's palette, which stays distinct under colour blindness.
const COLOURS = ["#009e73", "#d55e00", "#0072b2", "#cc79a7", "#e69f00", "#56b4e9", "#888888"];
const HEIGHT = 220;

function draw(element) {
  const lines = JSON.parse(element.dataset.series);
  const style = getComputedStyle(element.closest(".card"));
  const grid = { stroke: style.borderTopColor, width: 1 };
  const axis = { stroke: style.color, grid, ticks: grid, font: `11px ${style.fontFamily}` };
  const wholeNumbers = [0, 1, 2, 3, 4, 5, 6].flatMap((power) => [1, 2, 5].map((step) => step * 10 ** power));
  const series = lines.map(({ label }, index) => ({
    label,
    stroke: COLOURS[index % COLOURS.length],
    dash: index < COLOURS.length ? [] : [6, 4],
    width: 2,
    spanGaps: true,
    paths: uPlot.paths.stepped({ align: 1 }),
  }));
  const options = {
    width: element.clientWidth,
    height: HEIGHT,
    series: [{}, ...series],
    axes: [{ ...axis, space: 80 }, { ...axis, incrs: wholeNumbers }],
    scales: { y: { range: (_plot, _least, most) => [0, Math.max(1, most * 1.08)] } },
  };
  element.replaceChildren();
  return new uPlot(options, uPlot.join(lines.map(({ times, values }) => [times, values])), element);
}

for (const element of document.querySelectorAll(".chart")) {
  let plot = draw(element);
  new ResizeObserver(() => plot.setSize({ width: element.clientWidth, height: HEIGHT })).observe(element);
  DARK.addEventListener("change", () => {
    plot.destroy();
    plot = draw(element);
  });
}
