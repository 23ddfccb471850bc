// Plays a stream's HLS through Media Source Extensions, and keeps every subtitle track's cues at hand.
// A browser's own HLS, where it has one, reads at most the track that it shows.

const POLL_MS = 500;
const RETRY_MS = 3000;
const BEHIND_SEGMENTS = 3;
const MOST_AHEAD_S = 15;
const KEPT_S = 60;

export const masterPath = (stream) => `/v1/streams/${encodeURIComponent(stream)}/hls/master.m3u8`;

const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const attribute = (text, name) => text.match(new RegExp(`[:,]${name}="([^"]*)"`))?.[1];
const seconds = (clock) => clock.split(":").reduce((sum, part) => 60 * sum + Number(part), 0);

function segmentsIn(playlist) {
  let number = Number(playlist.match(/MEDIA-SEQUENCE:(\d+)/)[1]);
  let header;
  let followsBreak = false;
  const segments = [];
  for (const line of playlist.split("\n")) {
    if (line === "#EXT-X-DISCONTINUITY") followsBreak = true;
    if (line.startsWith("#EXT-X-MAP")) header = attribute(line, "URI");
    if (!line || line.startsWith("#")) continue;
    segments.push({ number: number++, address: line, header, followsBreak });
    followsBreak = false;
  }
  return segments;
}

function cuesIn(vtt) {
  return [...vtt.matchAll(/^(\S+) --> (\S+)\n((?:.+\n)+)/gm)].map(([, start, end, text]) => ({
    start_s: seconds(start),
    end_s: seconds(end),
    text: new VTTCue(0, 1, text.trimEnd()).getCueAsHTML().textContent,
  }));
}

export class Playback {
  /** By track: { start_s, end_s, text }, in order, on the clock of the video's currentTime. */
  cues = {};
  #video;
  #master;
  #onTracks;
  #onProblem;
  #stopping = new AbortController();

  /** onTracks is given [{ track, name }], the default first. onProblem is given "" when all is well again. */
  constructor(video, master, { onTracks, onProblem }) {
    this.#video = video;
    this.#master = new URL(master, location);
    this.#onTracks = onTracks;
    this.#onProblem = onProblem;
    this.#run();
  }

  stop() {
    this.#stopping.abort();
    this.#video.removeAttribute("src");
    this.#video.load();
  }

  async #run() {
    let next;
    while (!this.#stopping.signal.aborted) {
      try {
        next = await this.#playFrom(next);
      } catch (error) {
        if (this.#stopping.signal.aborted) return;
        this.#onProblem(error.cause ?? "The video cannot be played just now.");
        next = undefined;
        await sleep(RETRY_MS);
      }
    }
  }

  /** Up to a break, after which the clock and the codecs may be others. Gives the number of the segment to go on with. */
  async #playFrom(first) {
    const master = await this.#read(this.#master, "text");
    const renditions = this.#onTracks ? master.match(/^#EXT-X-MEDIA:.*/gm) : [];
    const tracks = renditions.map((line) => ({ track: attribute(line, "URI").split(".")[0], name: attribute(line, "NAME") }));
    this.#onTracks?.(tracks);
    this.cues = Object.fromEntries(tracks.map(({ track }) => [track, []]));
    const { source, buffer } = await this.#attach(`video/mp4; codecs="${attribute(master, "CODECS")}"`);
    const listed = async () => segmentsIn(await this.#read(master.trimEnd().split("\n").at(-1), "text"));

    let segments = await listed();
    if (!segments.some(({ number }) => number === first)) {
      first = (segments.slice(-BEHIND_SEGMENTS).findLast(({ followsBreak }) => followsBreak) ?? segments.slice(-BEHIND_SEGMENTS)[0]).number;
    }
    for (let number = first; ; ) {
      const segment = segments.find((one) => one.number >= number);
      if (!segment || this.#aheadS(buffer) > MOST_AHEAD_S) {
        await sleep(POLL_MS);
        segments = await listed();
      } else if (number > first && (segment.followsBreak || segment.number > number)) {
        source.endOfStream();
        // After a pause that outlasted the playlist, there is nothing to finish.
        while (!this.#video.ended && this.#aheadS(buffer) > 0 && (this.#video.paused || segment.number === number)) {
          this.#stopping.signal.throwIfAborted();
          if (this.#video.error) break;
          await sleep(POLL_MS / 5);
        }
        return number;
      } else {
        if (number === first) await this.#append(buffer, segment.header);
        await Promise.all(tracks.map(({ track }) => this.#addCues(track, segment)));
        await this.#append(buffer, segment.address);
        this.#onProblem("");
        number += 1;
      }
      this.#skipGap(buffer);
    }
  }

  async #attach(type) {
    const Source = window.MediaSource ?? window.ManagedMediaSource;
    if (!Source?.isTypeSupported(type)) {
      throw new Error(type, { cause: `This browser cannot play ${type.includes("hvc1") ? "H.265" : "this"} video.` });
    }
    const source = new Source();
    // ManagedMediaSource, which is all that an iPhone has, opens only then.
    this.#video.disableRemotePlayback = true;
    this.#video.autoplay ||= !this.#video.paused || this.#video.ended;
    this.#video.src = URL.createObjectURL(source);
    await new Promise((resolve) => source.addEventListener("sourceopen", resolve, { once: true }));
    URL.revokeObjectURL(this.#video.src);
    return { source, buffer: source.addSourceBuffer(type) };
  }

  async #append(buffer, address) {
    buffer.appendBuffer(await this.#read(address, "arrayBuffer"));
    await new Promise((resolve, reject) => Object.assign(buffer, { onupdateend: resolve, onerror: reject }));
  }

  async #addCues(track, { number }) {
    const known = this.cues[track];
    const added = cuesIn(await this.#read(`${track}/${number}.vtt${this.#master.search}`, "text"));
    const isNew = ({ start_s }) => !known.length || start_s > known.at(-1).start_s;
    this.cues[track] = [...known.filter(({ end_s }) => end_s > this.#video.currentTime - KEPT_S), ...added.filter(isNew)];
  }

  #aheadS({ buffered }) {
    return buffered.length ? buffered.end(buffered.length - 1) - this.#video.currentTime : 0;
  }

  /** The first is from 0 to wherever the stream's clock is. */
  #skipGap({ buffered }) {
    if (this.#video.readyState > HTMLMediaElement.HAVE_CURRENT_DATA) return;
    const starts = Array.from({ length: buffered.length }, (_, index) => buffered.start(index));
    const start = starts.find((start) => start > this.#video.currentTime);
    if (start !== undefined) this.#video.currentTime = start;
  }

  async #read(address, form) {
    const answer = await fetch(new URL(address, this.#master), { signal: this.#stopping.signal });
    if (answer.ok) return answer[form]();
    throw new Error(answer.statusText, { cause: (await answer.json()).detail });
  }
}
