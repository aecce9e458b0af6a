// The page reads without this. It adds a readout for the pointer and the arrow keys, and opens folds to print.
const readout = Object.assign(document.createElement("div"), { className: "readout", hidden: true });
const cursor = Object.assign(document.createElement("div"), { className: "cursor", hidden: true });
readout.setAttribute("role", "status");
document.body.append(cursor, readout);
let place = 0;

function windowsOf(chart) {
  return JSON.parse(chart.closest("[data-windows]").dataset.windows);
}

function readingOf(chart) {
  const trend = document.getElementById(chart.closest(".row")?.dataset.trend);
  const source = chart.dataset.readout ?? trend?.querySelector(".canvas")?.dataset.readout;
  if (!source) return [];
  const { unit, figures, tolerances } = JSON.parse(source);
  const [value, low, high, usual] = figures.split("|")[place].split(" ");
  if (!low) return ["No reading"];
  if (usual) return [value + unit, `usual: ${low} to ${high}`];
  const [, tolerance] = tolerances?.findLast(([first]) => first <= place) ?? [];
  const figure = value ? `${value}${unit} (${low} to ${high})` : `Noisy: ${low} to ${high}${unit}`;
  return [figure, tolerance && `tolerance ${tolerance}${unit}`];
}

function show(chart, choose) {
  const windows = windowsOf(chart), box = chart.getBoundingClientRect(), width = box.width / windows.length;
  place = Math.min(Math.max(choose(box, width), 0), windows.length - 1);
  const [verdict, reference] = windows[place];
  const lines = [verdict, ...readingOf(chart), reference].filter(Boolean);
  readout.replaceChildren(...lines.map(line => Object.assign(document.createElement("p"), { textContent: line })));
  readout.hidden = cursor.hidden = false;
  const x = box.left + place * width, room = document.documentElement.clientWidth - readout.offsetWidth - 8;
  const left = Math.max(8, Math.min(x + (width - readout.offsetWidth) / 2, room));
  readout.style.cssText = `left:${scrollX + left}px;top:${scrollY + box.bottom + 6}px`;
  cursor.style.cssText = `left:${scrollX + x}px;top:${scrollY + box.top}px;width:${width}px;height:${box.height}px`;
}

function hide() {
  readout.hidden = cursor.hidden = true;
}

function point(event) {
  const chart = event.target.closest(".trend .canvas, .map .strip");
  if (chart) show(chart, (box, width) => Math.floor((event.clientX - box.left) / width));
  else hide();
}

addEventListener("pointermove", point);
addEventListener("click", point);
addEventListener("resize", hide);
addEventListener("focusout", hide);
addEventListener("focusin", ({ target }) => target.matches(".canvas:focus-visible") && show(target, () => Infinity));
addEventListener("keydown", event => {
  const step = { ArrowLeft: -1, ArrowRight: 1, Home: -Infinity, End: Infinity }[event.key];
  if (event.key === "Escape") hide();
  if (!step || !event.target.matches(".canvas")) return;
  event.preventDefault();
  show(event.target, () => place + step);
});

// For browsers that do not open a fold to show a link's target.
addEventListener("hashchange", () => {
  const target = document.querySelector(":target");
  for (let fold = target; (fold = fold?.parentElement.closest("details")); ) fold.open = true;
  target?.scrollIntoView();
});

// For browsers whose style sheets cannot open a fold.
let folded = [];
addEventListener("beforeprint", () => {
  folded = [...document.querySelectorAll("details:not([open])")];
  folded.forEach(fold => (fold.open = true));
});
addEventListener("afterprint", () => folded.forEach(fold => (fold.open = false)));
