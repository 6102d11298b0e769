// Connections to the server, the token, and messages to the user.

const UNREACHABLE = "The server cannot be reached. Check that it is still running.";
const select = (selector, root = document) => root.querySelector(selector);
const cloneTemplate = (selector) => select(selector).content.firstElementChild.cloneNode(true);
let token = "";

function showMessage(element, message = "") {
  Object.assign(element, { textContent: message, hidden: !message });
  if (message) element.scrollIntoView({ block: "nearest" });
}

const showError = (card, message) => showMessage(select(`${card} > .error`), message);

/* Resolve to the Response, or reject with the server's message. Unlike fetch, this reports upload progress. */
function sendRequest(method, url, { body, signal, onUpload } = {}) {
  const { promise, resolve, reject } = Promise.withResolvers();
  const request = new XMLHttpRequest();
  request.open(method, url);
  request.responseType = "blob";
  if (token) request.setRequestHeader("Authorization", `Bearer ${token}`);
  if (onUpload) request.upload.onprogress = ({ loaded, total }) => onUpload(loaded / total);
  request.onerror = () => reject(new Error(UNREACHABLE));
  request.onabort = () => reject(new Error(""));
  request.onload = async () => {
    const headers = { "Content-Type": request.getResponseHeader("Content-Type") };
    const response = new Response(request.response, { headers });
    if (request.status === 200) return resolve(response);
    const { error } = await response.json().catch(() => ({}));
    reject(new Error(error ?? `The server responded with status ${request.status}.`, { cause: request.status }));
  };
  signal?.addEventListener("abort", () => request.abort());
  request.send(body);
  return promise;
}

/* Open /live. Messages that are sent before the connection opens are queued in order. */
function openSocket(query, onMessage, onClose) {
  const url = new URL(`live?${new URLSearchParams(query)}`, location.href).href.replace(/^http/, "ws");
  const hex = [...token].map((character) => character.charCodeAt(0).toString(16)).join("");
  const socket = new WebSocket(url, token ? ["emocue", `token.${hex}`] : ["emocue"]);
  const opened = new Promise((resolve) => (socket.onopen = resolve));
  socket.onmessage = ({ data }) => onMessage(JSON.parse(data));
  socket.onclose = onClose;
  return {
    sendMessage: (data) => opened.then(() => socket.send(data)),
    closeSocket() {
      socket.onmessage = socket.onclose = null;
      socket.close();
    },
  };
}

select("#login").addEventListener("submit", async (event) => {
  event.preventDefault();
  const wrongToken = "That is not this server’s token.";
  token = select("#token").value.trim();
  if (!/^[!-~]+$/.test(token)) return showError("#login", wrongToken);
  try {
    await sendRequest("GET", "about");
    [select("#login").hidden, select("#tools").hidden] = [true, false];
  } catch (error) {
    showError("#login", error.cause === 401 ? wrongToken : error.message);
  }
});
