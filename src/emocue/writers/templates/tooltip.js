// The tooltip for the turn under the pointer.

const TOOLTIP_CHARACTERS = 200;
const tooltip = Object.assign(document.createElement("div"), { className: "tooltip", hidden: true });
document.body.append(tooltip);
let hoveredLink = null;

function hideTooltip() {
  hoveredLink?.classList.remove("hovered");
  tooltip.hidden = true;
}

document.addEventListener("pointermove", (event) => {
  hideTooltip();
  const strip = event.target.closest?.(".timeline > svg");
  if (!strip || event.pointerType === "touch") return;
  hoveredLink = findNearestLink(strip, event);
  hoveredLink.classList.add("hovered");
  const line = getLinkTarget(hoveredLink);
  const [time, speaker, label, text] = [".time a", ".speaker-name", ".label", ".words"].map(
    (selector) => line.querySelector(selector).textContent,
  );
  const heading = [time, speaker, label].filter(Boolean).join(" · ");
  const ellipsis = text.length > TOOLTIP_CHARACTERS ? "…" : "";
  tooltip.textContent = `${heading}\n${text.slice(0, TOOLTIP_CHARACTERS)}${ellipsis}`;
  tooltip.hidden = false;
  const maxLeft = document.documentElement.clientWidth - tooltip.offsetWidth - 8;
  const fitsBelow = event.clientY + 20 + tooltip.offsetHeight < innerHeight;
  tooltip.style.left = `${Math.min(event.clientX + 12, maxLeft)}px`;
  tooltip.style.top = `${event.clientY + (fitsBelow ? 20 : -12 - tooltip.offsetHeight)}px`;
});
document.addEventListener("scroll", hideTooltip, { passive: true });
document.addEventListener("click", hideTooltip);
