// Streaming the microphone to /live as 16-bit PCM.

const microphoneButton = select("#microphone");
const MICROPHONE_ERRORS = {
  NotAllowedError: "The microphone is blocked. Allow it in the browser’s settings for this site.",
  NotFoundError: "No microphone was found. Connect one and try again.",
};
let recording = null; // { audioSocket, port, stopCapture }, until the server has sent the last row.

/* Runs in the audio thread. It posts 100 ms at a time, and on request the rest, followed by null. */
function registerPcmProcessor() {
  registerProcessor("pcm", class extends AudioWorkletProcessor {
    samples = [];

    constructor() {
      super();
      this.port.onmessage = () => {
        this.postSamples();
        this.port.postMessage(null);
      };
    }

    postSamples() {
      this.port.postMessage(Int16Array.from(this.samples.splice(0), (x) => 32767 * Math.max(-1, Math.min(1, x))));
    }

    process([[channel = []]]) {
      if (this.samples.push(...channel) >= sampleRate / 10) this.postSamples();
      return true;
    }
  });
}

function showMicrophoneState(state) {
  const messages = { listening: "Listening. Each turn appears after a pause. The audio is not stored.", finishing: "Labelling the last turn…" };
  microphoneButton.ariaPressed = state === "listening";
  microphoneButton.disabled = state === "starting" || state === "finishing";
  showMessage(select("#microphone-status"), messages[state]);
}

function closeRecording(error) {
  recording?.stopCapture();
  recording?.audioSocket.closeSocket();
  recording = null;
  showMicrophoneState("off");
  showError("#live", error);
}

function finishRecording() {
  showMicrophoneState("finishing");
  recording?.port.postMessage("flush");
}

function handleAudioResponse(response) {
  if (response.error || response.event === "end") closeRecording(response.error);
  else if (response.event === "warning") showWarnings(response.warnings);
  else showRow(addTurn(response.text), response);
}

async function startRecording() {
  if (!navigator.mediaDevices) throw new Error("The browser allows the microphone only on localhost or over HTTPS.");
  // These filters would remove a call that plays on the speakers, and flatten the loudness of a voice.
  const audio = { echoCancellation: false, noiseSuppression: false, autoGainControl: false };
  const stream = await navigator.mediaDevices.getUserMedia({ audio });
  const context = new AudioContext();
  const stopCapture = () => {
    for (const track of stream.getTracks()) track.stop();
    if (context.state !== "closed") context.close();
  };
  const speakers = optionsForm.elements.speakers.value;
  const query = { sample_rate: context.sampleRate, ...(speakers && { speakers }) };
  const onClose = () => closeRecording("The connection to the server closed, so the last words may be missing.");
  const { audioSocket } = (recording = { stopCapture, audioSocket: openSocket(query, handleAudioResponse, onClose) });

  const moduleUrl = URL.createObjectURL(new Blob([`(${registerPcmProcessor})()`], { type: "text/javascript" }));
  await context.audioWorklet.addModule(moduleUrl).finally(() => URL.revokeObjectURL(moduleUrl));
  if (!recording) return;
  const node = new AudioWorkletNode(context, "pcm", { numberOfOutputs: 0, channelCount: 1, channelCountMode: "explicit" });
  recording.port = node.port;
  node.port.onmessage = ({ data }) => {
    audioSocket.sendMessage(data ?? JSON.stringify({ event: "end" }));
    if (data) return;
    node.port.onmessage = null;
    stopCapture();
  };
  context.createMediaStreamSource(stream).connect(node);
  stream.getTracks()[0].onended = () => {
    showWarnings(["The microphone was disconnected."]);
    finishRecording();
  };
  showMicrophoneState("listening");
}

microphoneButton.addEventListener("click", () => {
  if (recording) return finishRecording();
  showError("#live");
  showMicrophoneState("starting");
  startRecording().catch((error) => closeRecording(MICROPHONE_ERRORS[error.name] ?? error.message));
});
select("#restart").addEventListener("click", () => closeRecording());
