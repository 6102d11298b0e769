// Jumping to a line or a conversation, with a history entry for each jump.

// In a frame, history entries would belong to the notebook or the page around it.
const usesHistory = window === top;
let currentLine = null;

function highlightLine(line) {
  currentLine?.classList.remove("current");
  currentLine = line;
  line?.classList.add("current");
}

const getLinkTarget = (link) => document.getElementById(link.getAttribute("href").slice(1));

function jumpTo(target) {
  const conversation = target.closest(".conversation");
  conversation.setAttribute("open", "");
  if (target === conversation) {
    target.scrollIntoView();
    target.querySelector("summary")?.focus({ preventScroll: true });
    return;
  }
  if (target.hidden) setFilters(target.closest(".transcript"), {});
  highlightLine(target);
  // Off-screen blocks have an estimated height, so the line would move when they are laid out.
  const block = target.parentElement;
  for (const neighbour of [block.previousElementSibling, block, block.nextElementSibling]) {
    if (neighbour?.matches(".block")) neighbour.style.contentVisibility = "visible";
  }
  target.scrollIntoView({ block: "center" });
  target.tabIndex = -1;
  target.focus({ preventScroll: true });
}

function captureState() {
  const filters = listFilteredTranscripts().map((element) => [element.parentElement.id, readFilters(element)]);
  const openIds = selectAll("details.conversation[open]").map(({ id }) => id);
  return { filters, openIds, view: viewSelect?.value, lineId: currentLine?.id, scrollY };
}

function saveState() {
  if (usesHistory) history.replaceState(captureState(), "");
}

/* Restore the current history entry. One without a state was opened by its URL. */
function restoreState() {
  const { state } = history;
  if (!state) {
    const target = document.getElementById(location.hash.slice(1));
    if (target) jumpTo(target);
    return;
  }
  const openIds = new Set(state.openIds);
  for (const conversation of selectAll("details.conversation")) conversation.open = openIds.has(conversation.id);
  for (const transcript of listFilteredTranscripts()) setFilters(transcript, {});
  for (const [id, filters] of state.filters) {
    const transcript = document.querySelector(`#${id} .transcript:has(.filters)`);
    if (transcript) setFilters(transcript, filters);
  }
  if (viewSelect) showOverview(viewSelect.options[state.view] ? state.view : "0");
  highlightLine(document.getElementById(state.lineId));
  scrollTo(0, state.scrollY);
}

/* The link under the pointer, or else the closest in its strip, since a mark can be 1 px wide. */
function findNearestLink(strip, { target, clientX, clientY }) {
  const measureDistance = (link) => {
    const { left, right, top, bottom } = link.getBoundingClientRect();
    const [x, y] = [Math.max(left - clientX, clientX - right, 0), Math.max(top - clientY, clientY - bottom, 0)];
    return Math.hypot(x, y / 4); // The vertical distance separates simultaneous turns.
  };
  const selectNearer = (a, b) => (measureDistance(b) < measureDistance(a) ? b : a);
  return target.closest("a") ?? selectAll("a", strip).reduce(selectNearer);
}

delegateEvent("click", ".timeline > svg, a[href^='#']:not(svg a)", (element, event) => {
  if (usesHistory && (event.ctrlKey || event.metaKey || event.shiftKey)) return;
  event.preventDefault(); // In a notebook's frame, "#" would load the notebook itself.
  const target = getLinkTarget(element.matches("svg") ? findNearestLink(element, event) : element);
  saveState();
  if (usesHistory && location.hash !== `#${target.id}`) history.pushState(null, "", `#${target.id}`);
  jumpTo(target);
  saveState();
});

if (usesHistory) {
  const SAVE_DELAY_MS = 150; // Browsers limit the rate of history updates.
  let saveTimer;
  history.scrollRestoration = "manual";
  for (const type of ["input", "click", "scroll"]) {
    document.addEventListener(type, () => {
      clearTimeout(saveTimer);
      saveTimer = setTimeout(saveState, SAVE_DELAY_MS);
    });
  }
  addEventListener("popstate", restoreState);
  addEventListener("load", restoreState);
}
