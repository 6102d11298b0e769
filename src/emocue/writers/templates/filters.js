// Filtering the transcripts and the overview.

const LETTER_VARIANTS = { ß: "ss", æ: "ae", œ: "oe", ø: "o", ł: "l", đ: "d", ı: "i", ς: "σ" };

/* Remove the distinctions that a search ignores: case, accents, and kinds of quotes and dashes. */
function foldText(text) {
  return text
    .replace(/[‘’‚‛ʼ`´′]/g, "'")
    .normalize("NFKD")
    .toLowerCase()
    .replace(/[\u0300-\u036f]/g, "")
    .replace(/[“”„«»]/g, '"')
    .replace(/\p{Pd}/gu, "-")
    .replace(/\s+/g, " ")
    .replace(/[ßæœøłđıς]/g, (letter) => LETTER_VARIANTS[letter]);
}

const searchTexts = new WeakMap();

function getSearchText(line) {
  if (!searchTexts.has(line)) searchTexts.set(line, foldText(line.querySelector(".words").textContent));
  return searchTexts.get(line);
}

/* The filters that are set, by control name, with the pressed chips under `emotions`. */
function readFilters(transcript) {
  const entries = selectAll("input, select", transcript).map(({ name, value }) => [name, value]);
  entries.push(["emotions", selectAll("[aria-pressed=true]", transcript).map((chip) => chip.value)]);
  return Object.fromEntries(entries.filter(([, value]) => value.length));
}

function setFilters(transcript, filters) {
  for (const control of selectAll("input, select", transcript)) control.value = filters[control.name] ?? "";
  for (const chip of selectAll(".chips button", transcript)) {
    chip.setAttribute("aria-pressed", filters.emotions?.includes(chip.value) ?? false);
  }
  applyFilters(transcript);
}

function applyFilters(transcript) {
  const filters = readFilters(transcript);
  const { speaker, sentiment, kind, emotions } = filters;
  const query = foldText(filters.query ?? "").trim();
  const isMatch = (line) =>
    (!speaker || line.dataset.speaker === speaker) &&
    (!sentiment || line.classList.contains(sentiment)) &&
    (!kind || line.matches(kind)) &&
    (!emotions || emotions.some((emotion) => line.classList.contains(emotion))) &&
    (!query || getSearchText(line).includes(query));

  let [matchCount, lineCount] = [0, 0];
  for (const block of selectAll(".block", transcript)) {
    const lines = [...block.children];
    for (const line of lines) line.hidden = !isMatch(line);
    const visibleCount = lines.filter((line) => !line.hidden).length;
    block.hidden = !visibleCount;
    block.style.setProperty("--line-count", visibleCount);
    matchCount += visibleCount;
    lineCount += lines.length;
  }
  const status = transcript.querySelector(".status");
  status.hidden = !Object.keys(filters).length;
  status.firstChild.value = `${matchCount.toLocaleString("en")} of ${lineCount.toLocaleString("en")} turns shown.`;
}

const listFilteredTranscripts = () => selectAll(".status:not([hidden])").map((status) => status.parentElement);

function handleFilterInput(transcript) {
  applyFilters(transcript);
  if (transcript.getBoundingClientRect().top < 0) transcript.scrollIntoView();
}

delegateEvent("input", ".transcript", handleFilterInput);
delegateEvent("click", ".status button", (button) => setFilters(button.closest(".transcript"), {}));
delegateEvent("click", ".chips button", (chip) => {
  chip.setAttribute("aria-pressed", chip.getAttribute("aria-pressed") !== "true");
  handleFilterInput(chip.closest(".transcript"));
});

const viewSelect = document.querySelector("[name=view]");

/* Show the overview of the speaker with the option value `view`. */
function showOverview(view) {
  viewSelect.value = view;
  for (const element of selectAll("[data-view]")) element.hidden = element.dataset.view !== view;
}

viewSelect?.addEventListener("input", () => {
  showOverview(viewSelect.value);
  document.querySelector(".overview .scroll").scrollTop = 0;
});

delegateEvent("click", ".toggle-all button", (button) => {
  const shouldOpen = button.textContent === "Open all";
  for (const conversation of selectAll(".conversation")) conversation.open = shouldOpen;
  button.textContent = shouldOpen ? "Close all" : "Open all";
});
