// Seesay's browser client. It is signed in by the dashboard's cookie.

const RECONNECT_MS = 1000;
const JPEG_QUALITY = 0.8;
const SHORT_SIDE_PX = 512;

const clipPath = (id) => `/v1/clips/${encodeURIComponent(id)}`;
const refusal = (status, body) => Object.assign(new Error(body?.detail ?? `The service answered ${status}.`), { status });

export class Seesay {
  constructor(url = location.origin) {
    this.url = url;
  }

  /** Signs this browser in with the admin token or the start-up link's code. */
  async signIn(secret) {
    await this.#fetch("/sign-in", {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify({ secret }),
    });
  }

  async streams() {
    return (await (await this.#fetch("/v1/streams")).json()).streams;
  }

  /** Ended events, newest first. The query takes stream, since, until, q, before and limit. */
  async events(query = {}) {
    return (await (await this.#fetch(`/v1/events?${new URLSearchParams(query)}`)).json()).events;
  }

  /** A stream's newest picture, as a Blob. */
  async picture(stream) {
    return (await this.#fetch(`/v1/streams/${encodeURIComponent(stream)}/picture`)).blob();
  }

  /** Uploads a File, waiting for room if it must, and resolves to its job. The options are length, top and reference. */
  uploadClip(file, options = {}, onProgress = () => {}) {
    const form = new FormData();
    for (const [name, value] of Object.entries({ ...options, file })) form.append(name, value);
    // Unlike fetch, this tells how much has been sent.
    const request = Object.assign(new XMLHttpRequest(), { responseType: "json" });
    return new Promise((resolve, reject) => {
      request.upload.onprogress = ({ loaded, total }) => onProgress(loaded / total);
      request.onerror = () => reject(new Error("The upload broke off."));
      request.onload = () => {
        const again = () => resolve(this.uploadClip(file, options, onProgress));
        if (request.status === 202) resolve(request.response);
        else if (request.status === 429) setTimeout(again, 1000 * request.getResponseHeader("Retry-After"));
        else reject(refusal(request.status, request.response));
      };
      request.open("POST", `${this.url}/v1/clips`);
      request.send(form);
    });
  }

  /** A page of jobs, newest first: { clips, next_before }. The query takes status, reference, before and limit. */
  async clips(query = {}) {
    return (await this.#fetch(`/v1/clips?${new URLSearchParams(query)}`)).json();
  }

  /** A job, with its result once it is done. */
  async clip(id) {
    return (await this.#fetch(clipPath(id))).json();
  }

  async cancelClip(id) {
    await this.#fetch(`${clipPath(id)}/cancel`, { method: "POST" });
  }

  async deleteClip(id) {
    await this.#fetch(clipPath(id), { method: "DELETE" });
  }

  /** The address of a clip's "original", "captions.vtt", "captions.srt" or "captions.json". */
  clipUrl(id, part) {
    return `${this.url}${clipPath(id)}/${part}`;
  }

  /** Calls onMessage with each message, resuming after a lost connection. Returns a function that stops. */
  subscribe(onMessage, { streams = [], after } = {}) {
    let socket;
    let stopped = false;
    const connect = () => {
      if (stopped) return;
      const query = new URLSearchParams(streams.map((name) => ["stream", name]));
      if (after !== undefined) query.set("after", after);
      socket = this.#socket(`/v1/captions?${query}`, (message) => {
        if (message.code === "unknown_seq") after = undefined;
        if (message.seq !== undefined) after = Math.max(after ?? 0, message.seq);
        onMessage(message);
      });
      socket.onclose = () => setTimeout(connect, RECONNECT_MS);
    };
    connect();
    return () => {
      stopped = true;
      socket.close();
    };
  }

  /** Pushes a playing <video> element's frames. Returns a function that ends the stream. */
  push(stream, video, { fps = 15, onMessage = () => {}, onClose = () => {} } = {}) {
    const socket = this.#socket(`/v1/streams/${encodeURIComponent(stream)}/frames`, onMessage);
    const canvas = document.createElement("canvas");
    const timer = setInterval(() => {
      // On a slow link, skip frames rather than queue them.
      if (socket.readyState !== WebSocket.OPEN || socket.bufferedAmount > 0 || !video.videoWidth) return;
      const scale = Math.min(1, SHORT_SIDE_PX / Math.min(video.videoWidth, video.videoHeight));
      canvas.width = video.videoWidth * scale;
      canvas.height = video.videoHeight * scale;
      canvas.getContext("2d").drawImage(video, 0, 0, canvas.width, canvas.height);
      canvas.toBlob((jpeg) => socket.readyState === WebSocket.OPEN && socket.send(jpeg), "image/jpeg", JPEG_QUALITY);
    }, 1000 / fps);
    socket.onclose = () => {
      clearInterval(timer);
      onClose();
    };
    return () => {
      clearInterval(timer);
      if (socket.readyState === WebSocket.OPEN) socket.send(JSON.stringify({ type: "end" }));
      else socket.close();
    };
  }

  #socket(path, onMessage) {
    const socket = new WebSocket(this.url.replace(/^http/, "ws") + path);
    socket.onmessage = ({ data }) => onMessage(JSON.parse(data));
    return socket;
  }

  async #fetch(path, options) {
    const response = await fetch(this.url + path, options);
    if (response.ok) return response;
    throw refusal(response.status, await response.json());
  }
}
