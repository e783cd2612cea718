// Plays clips in step. A clip is one image with its frames tiled row by row, so any frame is a single draw away.

const REST_SECONDS = 0.6; // On the last frame, so that the loop's start is plain to see.

export async function loadClip(layout) {
  const reply = await fetch(layout.url, { signal: AbortSignal.timeout(20_000) });
  if (!reply.ok) throw new Error(reply.statusText);
  return { ...layout, sheet: await createImageBitmap(await reply.blob()) };
}

export const loadPair = ({ left, right }) => Promise.all([loadClip(left), loadClip(right)]);

export class Player {
  paused = false;
  speed = 1;
  #figures;
  #onFrame;
  #clips = [];
  #position = 0;
  #drawn = -1;
  #isClosed = false;
  #lastTick = performance.now();

  constructor(figures, onFrame = () => {}) {
    this.#figures = figures;
    this.#onFrame = onFrame;
    this.#tick();
  }

  get lastFrame() {
    return Math.max(...this.#clips.map((clip) => clip.frames)) - 1;
  }

  get frame() {
    return this.#drawn;
  }

  close() {
    this.#isClosed = true;
    this.#clips.forEach((clip) => clip.sheet.close());
    this.#clips = [];
  }

  play(clips) {
    this.#clips = clips;
    clips.forEach(({ sheet, columns, frames, frames_per_second }, index) => {
      const length = this.#figures[index].querySelector(".length");
      if (length) length.textContent = `${((frames - 1) / frames_per_second).toFixed(1)} s`;
      const canvas = this.#figures[index].querySelector("canvas");
      canvas.width = sheet.width / columns;
      canvas.height = sheet.height / Math.ceil(frames / columns);
    });
    this.#drawn = -1;
    this.seek(0);
  }

  seek(position) {
    this.#position = position;
    const frame = Math.min(Math.floor(position), this.lastFrame);
    if (!this.#clips.length || frame === this.#drawn) return;
    this.#drawn = frame;
    this.#clips.forEach((clip, index) => this.#draw(this.#figures[index], clip, Math.min(frame, clip.frames - 1)));
    this.#onFrame(frame, this.lastFrame);
  }

  #draw(figure, { sheet, columns, frames, ended }, frame) {
    const canvas = figure.querySelector("canvas");
    const { width, height } = canvas;
    const [left, top] = [(frame % columns) * width, Math.floor(frame / columns) * height];
    canvas.getContext("2d").drawImage(sheet, left, top, width, height, 0, 0, width, height);
    figure.querySelector("figcaption")?.toggleAttribute("hidden", !(ended && frame === frames - 1));
  }

  #tick() {
    const now = performance.now();
    if (this.#clips.length && !this.paused) {
      const rate = this.#clips[0].frames_per_second * this.speed;
      const position = this.#position + ((now - this.#lastTick) / 1000) * rate;
      this.seek(position > this.lastFrame + 1 + REST_SECONDS * rate ? 0 : position);
    }
    this.#lastTick = now;
    if (!this.#isClosed) requestAnimationFrame(() => this.#tick());
  }
}
