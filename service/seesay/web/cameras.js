// Adding, changing and removing cameras, and using the webcam as one.
import { api, attempt, byId, openDialog, seesay, showProblem, streamPath } from "./elements.js";

const WEBCAM_STREAM = "webcam";
const WEBCAM_PROBLEMS = {
  NotAllowedError: "The browser was not allowed to use the webcam.",
  NotFoundError: "This device has no webcam.",
  NotReadableError: "The webcam cannot be opened. Another program may be using it.",
};

let stopWebcam;

export function editCamera({ name = "", camera, context = "" }) {
  const form = byId("camera");
  const fields = form.elements;
  form.reset();
  Object.assign(fields.name, { value: name, readOnly: Boolean(camera) });
  fields.context.value = context;
  fields.record.checked = camera?.record ?? true;
  fields.udp.checked = camera?.transport === "udp";
  fields.unverified.checked = camera?.verify_tls === false;
  for (const box of ["speech", "hls", "replace_captions"]) fields[box].checked = camera?.[box];
  fields.delay_s.value = camera?.delay_s ?? fields.delay_s.defaultValue;
  // What is never shown again is kept unless it is typed anew.
  Object.assign(fields.url, { required: !camera, placeholder: camera ? `Stays at ${camera.address}` : "rtsp://192.168.1.20/stream1" });
  fields.username.placeholder = fields.password.placeholder = camera ? "Unchanged" : "";
  fields.clear_login.parentElement.hidden = !camera;
  fields.restream_url.placeholder = camera?.restream ? `Stays at ${camera.restream}` : "rtmps://";
  fields.stop_restream.parentElement.hidden = !camera?.restream;
  form.querySelector("details").open = Boolean(camera?.hls || camera?.restream);
  byId("camera-title").textContent = camera ? `Edit ${name}` : "Add a camera";
  form.onsubmit = attempt(async () => {
    const chosen = fields.name.value.trim();
    if (!camera && (await seesay.streams()).some((stream) => stream.name === chosen)) {
      throw new Error(`There is a camera named ${chosen} already.`);
    }
    const blankLogin = fields.clear_login.checked ? null : undefined;
    const body = {
      url: fields.url.value || undefined,
      username: fields.username.value || blankLogin,
      password: fields.password.value || blankLogin,
      transport: fields.udp.checked ? "udp" : "tcp",
      verify_tls: !fields.unverified.checked,
      context: camera || fields.context.value ? fields.context.value : undefined,
      record: fields.record.checked,
      speech: fields.speech.checked,
      hls: fields.hls.checked,
      restream_url: fields.stop_restream.checked ? null : fields.restream_url.value.trim() || undefined,
      replace_captions: fields.replace_captions.checked,
      delay_s: fields.delay_s.valueAsNumber,
    };
    await api(camera ? "PATCH" : "PUT", streamPath(chosen), { body });
    form.reset();
    byId("camera-dialog").close();
  });
  openDialog("camera-dialog");
}

export async function removeStream({ name }) {
  if (confirm(`Remove ${name}? Its history and corrections stay.`)) await api("DELETE", streamPath(name));
}

async function toggleWebcam() {
  if (stopWebcam) return stopWebcam();
  if (!navigator.mediaDevices) throw new Error("Browsers share a webcam only with localhost or an HTTPS page.");
  const camera = await navigator.mediaDevices.getUserMedia({ video: true }).catch((error) => {
    throw new Error(WEBCAM_PROBLEMS[error.name] ?? WEBCAM_PROBLEMS.NotReadableError);
  });
  const video = Object.assign(document.createElement("video"), { srcObject: camera, muted: true, playsInline: true });
  // It does not wait for the socket to close, which takes until the last event is captioned.
  const stop = () => {
    if (stopWebcam !== stop) return;
    stopWebcam = undefined;
    camera.getTracks().forEach((track) => track.stop());
    endStream();
    byId("webcam").textContent = "Use my webcam";
  };
  const onMessage = ({ type, message }) => type === "error" && showProblem(message);
  const endStream = seesay.push(WEBCAM_STREAM, video, { onMessage, onClose: stop });
  stopWebcam = stop;
  video.play().catch(stop);
  byId("webcam").textContent = "Stop my webcam";
}

byId("add-camera").onclick = () => editCamera({});
byId("webcam").onclick = attempt(toggleWebcam);
