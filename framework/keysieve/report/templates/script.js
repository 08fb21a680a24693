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
    if (!numeric) return sign * collator.compare(a.firstChild?.data, b.firstChild?.data);
    // Missing values go last in either direction.
    const missing = ("value" in b.dataset) - ("value" in a.dataset);
    return missing || sign * (a.dataset.value - b.dataset.value) || 0;
  };
  table.tBodies[0].append(...[...table.tBodies[0].rows].sort(compare));
  for (const other of table.tHead.rows[0].cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", ascending ? "ascending" : "descending");
}

async function save(figure, format) {
  const source = new XMLSerializer().serializeToString(figure.querySelector("svg"));
  let address = "data:image/svg+xml;charset=utf-8," + encodeURIComponent(source);
  if (format === "png") {
    const image = Object.assign(new Image(), { src: address });
    await image.decode();
    const size = { width: 3 * image.width, height: 3 * image.height };
    const canvas = Object.assign(document.createElement("canvas"), size);
    const context = canvas.getContext("2d");
    context.fillStyle = "white";
    context.fillRect(0, 0, size.width, size.height);
    context.drawImage(image, 0, 0, size.width, size.height);
    const png = canvas.toDataURL();
    address = png.slice(0, PNG_HEADER) + PNG_SIGNATURE + png.slice(PNG_HEADER);
  }
  const download = figure.dataset.stem + "." + format;
  Object.assign(document.createElement("a"), { href: address, download }).click();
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
  else if (target.matches(".panel img")) target.parentElement.classList.toggle("enlarged");
});
