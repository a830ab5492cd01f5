// Keeps the count in the tab's title, the inbox and an open request up to date.

const title = document.title;
const shown = document.getElementById("shown");
const query = new URLSearchParams((shown?.dataset.ids.split(" ") ?? []).map((id) => ["id", id]));
let inboxMark = null;
let leaving = false;

// A form that is on its way must not be overtaken by the reload that its own answer causes.
addEventListener("beforeunload", () => { leaving = true; setTimeout(() => { leaving = false; }, 5000); });

function showCount(count) {
  const badge = document.getElementById("waiting");
  badge.textContent = count;
  badge.hidden = count === "0";
  document.title = badge.hidden ? title : `(${count}) ${title}`;
}

async function refreshInbox(inbox) {
  const reply = await fetch(location.href, { redirect: "error" });
  const fresh = new DOMParser().parseFromString(await reply.text(), "text/html").getElementById("inbox");
  const ticked = new FormData(inbox).getAll("id");
  const focused = inbox.contains(document.activeElement) ? document.activeElement.cloneNode() : null;
  for (const box of fresh.querySelectorAll("[name=id]")) box.checked = ticked.includes(box.value);
  inbox.replaceChildren(...fresh.childNodes);
  [...inbox.querySelectorAll("a, input, button")].find((element) => element.cloneNode().isEqualNode(focused))?.focus();
}

async function poll() {
  try {
    const news = await (await fetch(`/approvals/news?${query}`, { redirect: "error" })).json();
    showCount(news.waiting);
    const inbox = document.getElementById("inbox");
    if (inbox && news.inbox !== (inboxMark ?? inbox.dataset.mark)) await refreshInbox(inbox);
    inboxMark = news.inbox;
    if (shown && news.shown !== shown.dataset.mark && !leaving) location.replace(shown.dataset.url);
  } catch {
    // Offline, or signed out. The next poll may do better.
  }
  setTimeout(poll, document.hidden ? 10000 : 2000);
}

poll();
