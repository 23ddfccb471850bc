// Seesay's browser client. It uses a token if it is given one, and otherwise the dashboard's cookie.

const RECONNECT_MS = 1000;
const JPEG_QUALITY = 0.8;
const SHORT_SIDE_PX = 512;

const clipPath = (id) => `/v1/clips/${encodeURIComponent(id)}`;
const failure = (status, message) => Object.assign(new Error(message), { status });
const refusal = (status, body) => failure(status, body?.detail ?? `The service could not do that (HTTP ${status}).`);

const queryOf = (fields) =>
  new URLSearchParams(Object.entries(fields).flatMap(([name, value]) => [value ?? []].flat().map((one) => [name, one])));

export class Seesay {
  #token;
  #timeout_ms;

  /**
   * A page on another origin needs a view, play or push token, and its origin in allowed_origins.
   * With timeout_ms, a request that takes longer fails.
   */
  constructor(url = location.origin, { token, timeout_ms } = {}) {
    this.url = url.replace(/\/$/, "");
    this.#token = token;
    this.#timeout_ms = timeout_ms;
  }

  /** Signs this browser in with a token or the start-up link's code. */
  signIn(secret) {
    return this.request("POST", "/sign-in", { body: { secret } });
  }

  /**
   * Any route of the API, with a JSON body. Resolves to its JSON, or rejects with an Error that has a status,
   * which is 0 if there was no answer.
   */
  request(method, path, { query = {}, body, timeout_ms = this.#timeout_ms } = {}) {
    const content = body && { headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
    const read = (response) => (response.status === 204 ? undefined : response.json());
    return this.#fetch(`${path}?${queryOf(query)}`, { method, ...content }, read, timeout_ms);
  }

  /** A route's answer as a File, under the name that the service gives it. It may take as long as it needs. */
  file(path, query = {}) {
    return this.#fetch(`${path}?${queryOf(query)}`, {}, async (response) => {
      const [, plain, encoded] = response.headers.get("Content-Disposition")?.match(/filename(?:="(.+?)"|\*=utf-8''(\S+))/) ?? [];
      const blob = await response.blob();
      return new File([blob], plain ?? decodeURIComponent(encoded ?? path.split("/").at(-1)), { type: blob.type });
    });
  }

  /** A route's address for an <img> or a link, with the token in it. */
  address(path, query = {}) {
    return `${this.url}${path}?${queryOf({ ...query, token: this.#token })}`;
  }

  async streams() {
    return (await this.request("GET", "/v1/streams")).streams;
  }

  /**
   * Ended events, newest or best first. The query takes stream, since, until, period, tag, object, zone, q, before,
   * offset and limit. A camera's event has examined: false if it got no caption.
   */
  async events(query = {}) {
    return (await this.request("GET", "/v1/events", { query })).events;
  }

  /** What was said, newest first. The query takes stream, since, until, period, q, before, offset and limit. */
  async utterances(query = {}) {
    return (await this.request("GET", "/v1/utterances", { query })).utterances;
  }

  keyFrameUrl(eventId) {
    return this.address(`/v1/events/${encodeURIComponent(eventId)}/picture`);
  }

  /** An event's video, for a <video>. /v1/events/{id}/replay tells whether there is one. */
  videoUrl(eventId) {
    return this.address(`/v1/events/${encodeURIComponent(eventId)}/video.mp4`);
  }

  /** A stream's newest picture, as a Blob. */
  picture(stream, { timeout_ms = this.#timeout_ms } = {}) {
    return this.#fetch(`/v1/streams/${encodeURIComponent(stream)}/picture`, {}, (response) => response.blob(), timeout_ms);
  }

  /** Uploads a File, waiting for room if it must, and resolves to its job. The options are length, top and reference. */
  uploadClip(file, options = {}, onProgress = () => {}) {
    const form = new FormData();
    for (const [name, value] of Object.entries({ ...options, file })) form.append(name, value);
    // Unlike fetch, this tells how much has been sent.
    const request = Object.assign(new XMLHttpRequest(), { responseType: "json" });
    return new Promise((resolve, reject) => {
      request.upload.onprogress = ({ loaded, total }) => onProgress(loaded / total);
      request.onerror = () => reject(failure(0, "The upload broke off."));
      request.onload = () => {
        const again = () => resolve(this.uploadClip(file, options, onProgress));
        if (request.status === 202) resolve(request.response);
        else if (request.status === 429) setTimeout(again, 1000 * request.getResponseHeader("Retry-After"));
        else reject(refusal(request.status, request.response));
      };
      request.open("POST", `${this.url}/v1/clips`);
      if (this.#token) request.setRequestHeader("Authorization", `Bearer ${this.#token}`);
      request.send(form);
    });
  }

  /** A page of jobs, newest first: { clips, next_before }. The query takes status, reference, before and limit. */
  clips(query = {}) {
    return this.request("GET", "/v1/clips", { query });
  }

  /** A job, with its result once it is done. */
  clip(id) {
    return this.request("GET", clipPath(id));
  }

  async cancelClip(id) {
    await this.#fetch(`${clipPath(id)}/cancel`, { method: "POST" }, () => {}, this.#timeout_ms);
  }

  async deleteClip(id) {
    await this.request("DELETE", clipPath(id));
  }

  /** The address of a clip's "original", "captions.vtt", "captions.srt" or "captions.json". */
  clipUrl(id, part) {
    return `${this.url}${clipPath(id)}/${part}`;
  }

  /**
   * Calls onMessage with each message, resuming after a lost connection. Returns a function that stops.
   * An event.end has examined: false if its event got no caption.
   */
  subscribe(onMessage, { streams = [], after } = {}) {
    return this.#follow("/v1/captions", () => ({ stream: streams, after }), (message) => {
      if (message.code === "unknown_seq") after = undefined;
      if (message.seq !== undefined) after = Math.max(after ?? 0, message.seq);
      onMessage(message);
    });
  }

  /** Calls onCue with { start_s, end_s, lines } when each subtitle is due. Returns a function that stops. */
  followCues(stream, onCue, { delay_s, track } = {}) {
    const path = `/v1/streams/${encodeURIComponent(stream)}/cues`;
    return this.#follow(path, () => ({ delay_s, track }), (message) => message.type === "cue" && onCue(message));
  }

  /** Pushes a playing <video> element's frames. Returns a function that ends the stream. */
  push(stream, video, { fps = 15, onMessage = () => {}, onClose = () => {} } = {}) {
    const socket = this.#socket(`/v1/streams/${encodeURIComponent(stream)}/frames`, {}, onMessage);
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

  #follow(path, query, onMessage) {
    let socket;
    let stopped = false;
    const connect = () => {
      if (stopped) return;
      socket = this.#socket(path, query(), (message) => {
        stopped ||= message.code === "revoked";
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

  #socket(path, query, onMessage) {
    const socket = new WebSocket(this.address(path, query).replace(/^http/, "ws"));
    socket.onmessage = ({ data }) => onMessage(JSON.parse(data));
    return socket;
  }

  async #fetch(path, options, read, timeout_ms) {
    const headers = { ...options.headers, ...(this.#token && { Authorization: `Bearer ${this.#token}` }) };
    const waiting = new AbortController();
    const timer = timeout_ms && setTimeout(() => waiting.abort(), timeout_ms);
    try {
      const response = await fetch(this.url + path, { ...options, headers, signal: waiting.signal });
      if (response.ok) return await read(response);
      throw refusal(response.status, await response.json().catch(() => undefined));
    } catch (error) {
      throw error.status ? error : Object.assign(failure(0, "The service does not answer. Try again in a moment."), { cause: error });
    } finally {
      clearTimeout(timer);
    }
  }
}
