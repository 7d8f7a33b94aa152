const FRAME_MILLISECONDS = 350;
const REEL_FRAME_MILLISECONDS = 250; // as in page.css

// Each canvas plays one of its example's film strips, so no picture is embedded twice.
function makePlayers() {
  const visible = new Set();
  let playing = !matchMedia("(prefers-reduced-motion: reduce)").matches;
  const show = (example, frame) => {
    const cells = all(".times > *", example);
    example.dataset.frame = frame;
    example.querySelector(".times").setAttribute("aria-valuenow", frame);
    cells.forEach((cell, index) => cell.classList.toggle("now", index === frame));
    for (const canvas of all("canvas", example)) {
      const strip = example.querySelector(`img.${canvas.dataset.strip}`);
      const width = strip.naturalWidth / cells.length;
      if (!width) continue;
      canvas.width = width;
      canvas.height = strip.naturalHeight;
      canvas.getContext("2d").drawImage(strip, -frame * width, 0);
    }
  };
  const step = (example, frames) => {
    const count = example.querySelector(".times").children.length;
    show(example, (Number(example.dataset.frame ?? 0) + frames + count) % count);
  };
  const setPlaying = (value) => {
    playing = value;
    document.body.classList.toggle("paused", !playing);
    all(".pause").forEach((button) => (button.textContent = playing ? "Pause" : "Play"));
  };
  const observer = new IntersectionObserver((entries) => {
    for (const { target, isIntersecting } of entries) {
      visible[isIntersecting ? "add" : "delete"](target);
      if (isIntersecting) show(target, Number(target.dataset.frame ?? 0));
    }
  });
  for (const example of all(".example:has(canvas)")) {
    observer.observe(example);
    all(".times > *", example).forEach((cell, frame) =>
      cell.addEventListener("click", () => (setPlaying(false), show(example, frame))));
    example.querySelector(".times").addEventListener("keydown", (event) => {
      const frames = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
      if (frames && !event.altKey) event.preventDefault(), setPlaying(false), step(example, frames);
    });
  }
  document.getElementById("step")?.addEventListener("click", () => {
    setPlaying(false);
    visible.forEach((example) => step(example, 1));
    document.getAnimations().forEach((reel) => (reel.currentTime += REEL_FRAME_MILLISECONDS));
  });
  all(".pause").forEach((button) => button.addEventListener("click", () => setPlaying(!playing)));
  setPlaying(playing);
  setInterval(() => visible.forEach((example) => step(example, playing ? 1 : 0)), FRAME_MILLISECONDS);
}

makePlayers();
