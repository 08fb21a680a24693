"use strict";

// The PNG text chunk by which keysieve knows its own pictures, in base64, and where it goes.
const PNG_SIGNATURE = "AAAAG3RFWHRDb21tZW50AFdyaXR0ZW4gYnkga2V5c2lldmW5UAGR";
const PNG_HEADER = "data:image/png;base64,".length + 44;

function sortBy(heading) {
  const table = heading.closest("table");
  const numeric = heading.classList.contains("n");
  const order = heading.getAttribute("aria-sort");
  const ascending = order ? order === "descending" : !numeric || "lowestFirst" in heading.dataset;
  const collator = new Intl.Collator("en", { numeric: true });
  const compare = (first, second) => {
    const [a, b] = [first, second].map((row) => row.cells[heading.cellIndex]);
    const sign = ascending ? 1 : -1;
    // Cells without a number go last in either direction.
    const missing = ("value" in b.dataset) - ("value" in a.dataset);
    if (missing || "value" in a.dataset) return missing || sign * (a.dataset.value - b.dataset.value);
    return sign * collator.compare(a.firstChild?.data, b.firstChild?.data);
  };
  table.tBodies[0].append(...[...table.tBodies[0].rows].sort(compare));
  for (const other of table.tHead.rows[0].cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", ascending ? "ascending" : "descending");
}

// With `ast`, Vega interprets its expressions, so the page needn't allow eval.
const draw = (element, spec) => vegaEmbed(element, spec, { ast: true, renderer: "svg", actions: false, tooltip: false, defaultStyle: false, mode: "vega-lite" });

async function save(figure, format) {
  const spec = JSON.parse(figure.dataset.specification);
  const drawn = await draw(document.createElement("div"), { ...spec, ...spec.usermeta });
  let address = "data:image/svg+xml;charset=utf-8," + encodeURIComponent(await drawn.view.toSVG());
  if (format === "png") {
    const png = (await drawn.view.toCanvas(3)).toDataURL();
    address = png.slice(0, PNG_HEADER) + PNG_SIGNATURE + png.slice(PNG_HEADER);
  }
  drawn.finalize();
  const download = figure.dataset.stem + "." + format;
  Object.assign(document.createElement("a"), { href: address, download }).click();
}

// A finger is wider than a marker, so the nearest one answers.
function readNearest({ target, clientX, clientY }) {
  const plot = target.closest?.(".plot");
  const marks = [...(plot?.querySelectorAll(".role-mark path") ?? [])].filter((mark) => mark.__data__?.description);
  if (!marks.length) return;
  const distances = marks.map((mark) => {
    const { left, right, top, bottom } = mark.getBoundingClientRect();
    const outside = Math.hypot(Math.max(left - clientX, clientX - right, 0), Math.max(top - clientY, clientY - bottom, 0));
    return outside + Math.hypot((left + right) / 2 - clientX, (top + bottom) / 2 - clientY) / 1000;
  });
  const nearest = marks[distances.indexOf(Math.min(...distances))];
  for (const mark of marks) mark.classList.toggle("read", mark === nearest);
  plot.previousElementSibling.textContent = nearest.__data__.description;
}

function enlarge(image) {
  const dialog = document.querySelector("dialog");
  Object.assign(dialog.querySelector("img"), { src: image.src, alt: image.alt });
  dialog.showModal();
}

function showTab(tab) {
  const panels = tab.closest(".pictures").querySelectorAll(".panel");
  [...tab.parentElement.children].forEach((other, index) => {
    other.setAttribute("aria-pressed", other === tab);
    panels[index].hidden = other !== tab;
  });
}

document.addEventListener("click", ({ target }) => {
  if (target.closest(".sortable th")) sortBy(target.closest("th"));
  else if (target.matches("[data-save]")) save(target.closest("figure"), target.dataset.save);
  else if (target.matches(".tabs button")) showTab(target);
  else if (target.matches(".panel img")) enlarge(target);
  else target.closest("dialog")?.close();
});
document.addEventListener("keydown", ({ key, target }) => key === "Enter" && target.matches(".panel img") && setTimeout(enlarge, 0, target));
for (const event of ["pointermove", "pointerdown"]) document.addEventListener(event, readNearest);

(async () => {
  for (const figure of document.querySelectorAll(".chart")) {
    await draw(figure.querySelector(".plot"), JSON.parse(figure.dataset.specification));
    await new Promise(setTimeout); // So that a long page answers to taps meanwhile.
  }
})();
