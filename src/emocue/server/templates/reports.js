// Reports and their downloads. The server keeps no result, so every format is requested at once.

const TABLE_FORMATS = { html: "Report", csv: "CSV", xlsx: "Excel", jsonl: "JSON Lines" };
const ALL_FORMATS = { ...TABLE_FORMATS, vtt: "Subtitles", eaf: "ELAN", textgrid: "TextGrid", svg: "Figure" };

/* Resolve to a FormData with a file for each of `formats` that can hold the result. */
async function requestResult(path, formats, { job, ...options }) {
  const query = new URLSearchParams(Object.keys(formats).map((format) => ["format", format]));
  if (job) query.set("job", job);
  const result = await (await sendRequest("POST", `${path}?${query}`, options)).formData();
  if (!result.has("html")) throw new Error(result.get("html.error"));
  return result;
}

/* Runs in a report's frame, whose drag events do not reach this page. */
function forwardDrops() {
  for (const type of ["dragover", "drop"]) {
    addEventListener(type, (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      if (type === "drop") parent.postMessage([...event.dataTransfer.files], "*");
    });
  }
}

/* Show `result` in place of the last report with this `id`. A new frame adds no history entry. */
function showReport(id, name, result) {
  const previous = document.getElementById(id);
  for (const { href, src } of previous?.querySelectorAll("a, iframe") ?? []) URL.revokeObjectURL(href ?? src);
  previous?.remove();

  const report = Object.assign(cloneTemplate("#report-template"), { id });
  for (const [format, label] of Object.entries(ALL_FORMATS)) {
    const file = result.get(format);
    if (!file) continue;
    const link = Object.assign(document.createElement("a"), {
      textContent: label,
      href: URL.createObjectURL(new Blob([file], { type: "application/octet-stream" })),
      download: file.name.replace("result", () => `${name.replace(/\.[^.]*$/, "")}.emotions`),
      onclick: () => showMessage(select(".warning", report), result.getAll(`${format}.warning`).join("\n")),
    });
    select(".downloads", report).append(link);
  }
  const page = new Blob([result.get("html"), `<script>(${forwardDrops})()<\/script>`], { type: "text/html" });
  select("iframe", report).src = URL.createObjectURL(page);
  select("h2", report).textContent = name;
  select("#reports").prepend(report);
  report.scrollIntoView();
  select("h2", report).focus({ preventScroll: true });
}
