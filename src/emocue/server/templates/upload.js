// Uploading a file, with its options and its progress.

const POLL_INTERVAL_MS = 500;
const MAX_ALL_FORMATS_BYTES = 2e6; // A larger transcript gets only the report and the tables.
const optionsForm = select("#options form");
let uploadController = null;
let lastFiles = [];

const isRecording = ({ name }) => config.recordingSuffixes.some((suffix) => name.toLowerCase().endsWith(suffix));

/* Return the transcript or recording, and then any recording that accompanies it. */
async function validateFiles(files) {
  for (const file of files) {
    // A dropped directory looks like a file until it is read.
    await (file.size ? file.slice(0, 1) : file).arrayBuffer().catch(() => {
      throw new Error(`${file.name} is a folder, or it has changed or cannot be read. Choose a file, or a zip file of transcripts.`);
    });
  }
  const recordings = files.filter(isRecording);
  const transcripts = files.filter((file) => !isRecording(file));
  if (recordings.length > 1 || transcripts.length > 1) {
    throw new Error("Choose one file, one transcript with its recording, or a zip file of transcripts.");
  }
  if (files.reduce((total, { size }) => total + size, 0) > config.maxBytes) {
    throw new Error(`That is over this server’s limit of ${config.maxBytes / 1e6} MB.`);
  }
  return [...transcripts, ...recordings];
}

function buildForm(file, media) {
  const form = new FormData(optionsForm);
  if (!form.get("speakers") || !(media || isRecording(file))) form.delete("speakers");
  for (const { dataset, value } of optionsForm.querySelectorAll("[data-column]")) {
    if (value.trim()) form.append("column", `${dataset.column}=${value.trim()}`);
  }
  form.set("file", file);
  if (media) form.set("media", media);
  return form;
}

function showProgress(stage, fraction = null) {
  select("#progress p").textContent = fraction === null ? `${stage}…` : `${stage}: ${Math.floor(100 * fraction)}%`;
  if (fraction === null) select("progress").removeAttribute("value");
  else select("progress").value = fraction;
}

async function pollProgress(job, signal) {
  while (true) {
    await new Promise((resolve) => setTimeout(resolve, POLL_INTERVAL_MS));
    if (signal.aborted) return;
    const progress = await sendRequest("GET", `progress/${job}`).then((r) => r.json(), () => null);
    if (progress?.stage && !signal.aborted) showProgress(progress.stage, progress.fraction);
  }
}

function setUploading(isUploading) {
  select("#progress").hidden = !isUploading;
  select("#drop-zone").hidden = isUploading;
  select("#retry").hidden = isUploading || !lastFiles.length;
}

async function uploadFiles(files) {
  if (!files.length || select("#tools").hidden) return;
  if (uploadController) return showError("#upload", "Another file is being read. Wait for it, or cancel it first.");
  const { signal } = (uploadController = new AbortController());
  try {
    const [file, media] = (lastFiles = await validateFiles(files));
    const job = crypto.getRandomValues(new Uint32Array(4)).join("-");
    const formats = isRecording(file) || file.size <= MAX_ALL_FORMATS_BYTES ? ALL_FORMATS : TABLE_FORMATS;
    showError("#upload");
    setUploading(true);
    showMessage(select("#progress b"), file.name);
    showProgress("Uploading", 0);
    pollProgress(job, signal);
    const onUpload = (fraction) => showProgress("Uploading", fraction);
    const result = await requestResult("predict/file", formats, { body: buildForm(file, media), job, signal, onUpload });
    setUploading(false);
    showError("#upload");
    showReport("upload-report", file.name, result);
  } catch (error) {
    setUploading(false);
    select("#options").open ||= / option\b/.test(error.message);
    showError("#upload", error.message);
  } finally {
    uploadController.abort();
    uploadController = null;
  }
}

select("#drop-zone input").addEventListener("change", ({ target }) => {
  uploadFiles([...target.files]);
  target.value = ""; // Otherwise choosing the same file again fires no event.
});
select("#cancel").addEventListener("click", () => uploadController?.abort());
optionsForm.addEventListener("submit", (event) => {
  event.preventDefault();
  uploadFiles(lastFiles);
});

// The whole window accepts a drop, since the browser would otherwise navigate to the file.
for (const type of ["dragover", "dragleave", "drop"]) {
  addEventListener(type, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.toggle("dragging", type === "dragover");
    if (type === "drop") uploadFiles([...event.dataTransfer.files]);
  });
}
addEventListener("message", ({ source, data }) => {
  const frames = [...document.querySelectorAll("iframe")];
  if (!frames.some(({ contentWindow }) => contentWindow === source)) return;
  // Chromium lets only the frame's process upload a dropped file by its path, so wrap it in a blob.
  uploadFiles(data.map((file) => new File([file], file.name)));
});
