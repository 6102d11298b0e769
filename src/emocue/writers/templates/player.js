// Playing the recording from a line.

const player = document.querySelector(".player");
const [video, playerError, closeButton] = player.children;
let playableLines = [];

delegateEvent("click", ".line[data-recording]", (line, event) => {
  if (event.target.matches("a") || !(event.target.matches("button") || getSelection().isCollapsed)) return;
  const conversation = line.closest(".conversation");
  const url = JSON.parse(conversation.dataset.recordings)[line.dataset.recording];
  playableLines = selectAll(`[data-recording="${line.dataset.recording}"]`, conversation);
  [player.hidden, video.hidden, playerError.hidden] = [false, false, true];
  if (video.getAttribute("src") !== url || video.error) video.src = url;
  video.currentTime = Number(line.dataset.offset);
  video.play().catch(() => {}); // The error event reports a failure to load.
  highlightLine(line);
});

video.addEventListener("loadedmetadata", () => video.classList.toggle("has-picture", video.videoWidth > 0));
video.addEventListener("timeupdate", () => {
  const line = playableLines.findLast(({ dataset }) => dataset.offset <= video.currentTime + 0.01);
  if (line && !video.paused && line.dataset.offset !== currentLine?.dataset.offset) highlightLine(line);
});
video.addEventListener("error", () => {
  [video.hidden, playerError.hidden] = [true, false];
  let path = video.getAttribute("src");
  try {
    path = decodeURIComponent(path);
  } catch {
    // A file name that is not UTF-8 is shown percent-encoded.
  }
  playerError.textContent =
    `The recording cannot be played. The report expects it at ${path}, relative to its own ` +
    "directory: either it is not there, or this browser does not support its format.";
});
closeButton.addEventListener("click", () => {
  video.pause();
  player.hidden = true;
});
