// A formula that is cut off would be misread, so one that cannot wrap any further shrinks with its box.
const fitFormulas = () => {
  for (const formula of document.querySelectorAll(".formula")) {
    const pieces = [...formula.querySelectorAll("math")];
    const toEms = (pixels) => pixels / parseFloat(getComputedStyle(formula).fontSize) + 2;
    const widths = pieces.map((piece) => piece.scrollWidth);
    if (formula.style.fontSize || !widths[0]) continue;
    const totalWidth = toEms(widths.reduce((sum, width) => sum + width));
    // Where a little shrinking saves a line, it is taken.
    const keepsOneLine = !formula.querySelector("br") && 0.8 * totalWidth < toEms(formula.clientWidth) - 2;
    formula.style.fontSize = `clamp(0.45em, ${100 / (keepsOneLine ? totalWidth : toEms(Math.max(...widths)) + 1.5)}cqi, 1em)`;
    if (!keepsOneLine) formula.querySelectorAll("wbr + math").forEach(markFactor);
  }
};

// A factor that starts a line needs its sign.
const markFactor = (piece) => {
  if (/^\s*[+−×·-]/.test(piece.textContent)) return;
  const sign = document.createElementNS(piece.namespaceURI, "mo");
  sign.textContent = "×";
  piece.prepend(sign);
};

fitFormulas();
addEventListener("click", fitFormulas);
addEventListener("toggle", fitFormulas, true);
addEventListener("beforeprint", () => {
  document.querySelectorAll("details").forEach((details) => (details.open = true));
  fitFormulas();
});
