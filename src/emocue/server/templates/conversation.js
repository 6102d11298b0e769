// The live conversation: typed, pasted and spoken turns.

const EXAMPLE = `Ann: You came! I can't believe it!
Bo: Of course. The train was only an hour late.
Ann: Did you bring the tickets?
Bo: I'm so sorry. I think I lost them.
Ann: You lost them? I trusted you with one thing!
Bo: Wait, here they are, in my coat.
Ann: Oh, that's wonderful! Thank you!`;

const lineInput = select("#line");
let turns = []; // Each has its element, its message if it was typed, and its row once it is labelled.
let pendingTurns = []; // Those that await a response, in order.
let textSocket = null;
let submissions = Promise.resolve(); // Keeps a typed line behind a paste that is being parsed.

const showWarnings = (warnings = []) => warnings.length && showMessage(select("#live > .warning"), warnings.join("\n"));
const scrollToLastTurn = () => select("#turns").scrollTo(0, select("#turns").scrollHeight);
const formatTime = (seconds) => `${Math.floor(seconds / 60)}:${String(Math.floor(seconds % 60)).padStart(2, "0")}`;

function addTurn(line, message) {
  const turn = { line, message, element: cloneTemplate("#turn-template") };
  select(".words", turn.element).textContent = line;
  select("#turns").append(turn.element);
  select("#live-actions").hidden = false;
  turns.push(turn);
  return turn;
}

function showRow(turn, row) {
  const { element } = Object.assign(turn, { row });
  element.className = `turn e${config.emotions.indexOf(row.emotion)}`;
  element.classList.toggle("uncertain", row.emotion !== null && row.confidence < config.minConfidence);
  select("bdi", element).textContent = row.speaker;
  select("time", element).textContent = row.start === null ? "" : formatTime(row.start);
  select(".words", element).textContent = row.text;
  select(".tag", element).textContent = row.emotion ?? "no label";
  select(".label span", element).textContent = row.emotion && `${Math.round(100 * row.confidence)}%`;
  select(".label i", element).textContent = row.shift ? `turns ${row.sentiment}` : "";
  showWarnings(row.warnings);
  scrollToLastTurn();
}

/* A refused turn leaves the conversation, but stays on the page until it is edited. */
function showRefusal(turn, error) {
  const { element } = turn;
  turns = turns.filter((other) => other !== turn);
  element.className = "turn refused";
  select(".error", element).hidden = false;
  select(".error span", element).textContent = error;
  select("button", element).onclick = () => {
    lineInput.value = [lineInput.value, turn.line].filter(Boolean).join("\n");
    element.remove();
    lineInput.focus();
  };
  scrollToLastTurn();
}

function handleTextResponse(response) {
  const turn = pendingTurns.shift();
  if (response.error) showRefusal(turn, response.error);
  else showRow(turn, response);
}

function handleTextClose() {
  const unlabelled = pendingTurns.filter(({ row }) => !row);
  [textSocket, pendingTurns] = [null, []];
  for (const turn of unlabelled) showRefusal(turn, "The connection closed: the server is busy or unreachable, or the line is too long.");
}

/* Several lines are a transcript, whose layout the server infers as it does for a file. */
async function createTurns(text) {
  if (!text.includes("\n")) return [addTurn(text, text)];
  const parsed = await (await sendRequest("POST", "parse", { body: text })).json();
  showWarnings(parsed.warnings);
  return parsed.turns.map((turn) => addTurn([turn.speaker, turn.text].filter(Boolean).join(": "), JSON.stringify(turn)));
}

async function submitText(text) {
  showError("#live");
  showMessage(select("#live > .warning"));
  try {
    const added = await createTurns(text);
    // A new connection has no context, so it gets the earlier turns too.
    const unsent = textSocket ? added : turns.filter(({ message }) => message);
    textSocket ??= openSocket({}, handleTextResponse, handleTextClose);
    for (const turn of unsent) {
      pendingTurns.push(turn);
      textSocket.sendMessage(turn.message);
    }
    scrollToLastTurn();
  } catch (error) {
    showRefusal(addTurn(text), error.message);
  }
}

function queueText(text) {
  if (text.trim()) submissions = submissions.then(() => submitText(text.trim()));
}

async function makeReport() {
  await submissions;
  const rows = turns.map(({ row }) => row).filter(Boolean);
  if (!rows.length || pendingTurns.length) return showError("#live", "Wait until every turn has its label.");
  const body = JSON.stringify({
    turns: rows.map(({ speaker, start, end, text }) => ({ speaker, start, end, text })),
    explain: optionsForm.elements.explain.checked,
    sentences: optionsForm.elements.sentences.checked,
  });
  showError("#live");
  showReport("live-report", "conversation", await requestResult("predict", ALL_FORMATS, { body }));
  if (rows.some(({ modalities }) => modalities.includes("audio"))) {
    showMessage(select("#live-report .warning"), "This report is from the words alone, since the audio was not stored.");
  }
}

select("#live form").addEventListener("submit", (event) => {
  event.preventDefault();
  queueText(lineInput.value);
  lineInput.value = "";
  lineInput.focus();
});
lineInput.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  lineInput.form.requestSubmit();
});
select("#example").addEventListener("click", () => queueText(EXAMPLE));
select("#make-report").addEventListener("click", async ({ target }) => {
  target.disabled = true;
  await makeReport().catch((error) => showError("#live", error.message));
  target.disabled = false;
});
select("#restart").addEventListener("click", () => {
  textSocket?.closeSocket();
  [textSocket, turns, pendingTurns] = [null, [], []];
  select("#turns").replaceChildren();
  for (const element of document.querySelectorAll("#live-actions, #live > :is(.error, .warning)")) element.hidden = true;
  lineInput.focus();
});
