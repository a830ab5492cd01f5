// Small comforts. Every page works without them.

const localTime = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });
const deadlines = new WeakMap();

function roughly(seconds) {
  if (seconds < 60) return `${seconds} s`;
  return seconds < 7200 ? `${Math.floor(seconds / 60)} min` : `${Math.floor(seconds / 3600)} h`;
}

function tick() {
  for (const time of document.querySelectorAll("time:not([title])")) {
    time.title = time.textContent;
    time.textContent = localTime.format(new Date(time.dateTime));
  }
  // Counted from what the server said was left, so a wrong clock here does not matter.
  for (const counter of document.querySelectorAll("[data-seconds-left]")) {
    if (!deadlines.has(counter)) deadlines.set(counter, Date.now() + 1000 * counter.dataset.secondsLeft);
    counter.textContent = roughly(Math.max(0, Math.round((deadlines.get(counter) - Date.now()) / 1000)));
  }
}

tick();
setInterval(tick, 1000);

// A browser cannot point at a field that is folded away.
addEventListener("invalid", (event) => event.target.closest("details")?.setAttribute("open", ""), { capture: true });

for (const button of document.querySelectorAll("[data-copy]")) {
  button.hidden = !navigator.clipboard;
  button.addEventListener("click", async () => {
    await navigator.clipboard.writeText(button.previousElementSibling.textContent);
    button.firstChild.textContent = "Copied";
  });
}

for (const button of document.querySelectorAll("[data-back]")) {
  button.hidden = history.length < 2;
  button.addEventListener("click", () => history.back());
}
