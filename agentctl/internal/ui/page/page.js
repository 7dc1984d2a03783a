"use strict";
// The program renders each view, and escapes whatever an agent wrote. This script only fetches and shows them:
//   #/path          a view, from /view/path
//   data-load       on <details>: its content, fetched when it is first opened. On a button: what replaces its box
//   data-preview    on a button: what will happen, shown in the dialog
//   data-post       on a button: an action
//   data-keep       on an element with an id: refreshing leaves it as it is
const byId = id => document.getElementById(id);
const main = byId("view"), dialog = byId("dialog");

// The key lives in this tab alone. The link that brought it is spent.
const given = document.body.dataset.key;
if (given) sessionStorage.setItem("key", given);
delete document.body.dataset.key;
history.replaceState(null, "", "/page" + location.hash);

const request = (path, options) =>
  fetch(path, { ...options, headers: { "X-Agentctl-Key": sessionStorage.getItem("key") ?? "" } });
const parse = html => new DOMParser().parseFromString(html, "text/html").body;
const route = () => location.hash.slice(1) || "/now";
const pause = ms => new Promise(resolve => setTimeout(resolve, ms));

let fading;
function say(text, bad) {
  clearTimeout(fading);
  if (text && !bad) fading = setTimeout(say, 15000, "");
  byId("status").textContent = text;
  byId("status").className = bad ? "bad" : "good";
}

async function load(path) {
  const reply = await request("/view" + path);
  const text = await reply.text();
  if (!reply.ok) throw new Error(text);
  return parse(text);
}

// Makes old look like fresh, and keeps the nodes that stay, with their focus and what is open.
function update(old, fresh) {
  const before = [...old.childNodes], ids = new Map(before.filter(n => n.id).map(n => [n.id, n]));
  const wanted = [...fresh.childNodes].map((node, i) => {
    const twin = node.id ? ids.get(node.id) : !before[i]?.id && before[i];
    if (!twin || twin.nodeName !== node.nodeName) return node;
    if (node.nodeType !== Node.ELEMENT_NODE) return twin.isEqualNode(node) ? twin : node;
    if ("keep" in node.dataset) return twin;
    if (!twin.cloneNode().isEqualNode(node.cloneNode())) return node;
    update(twin, node);
    return twin;
  });
  const staying = new Set(wanted);
  for (const node of before) if (!staying.has(node)) node.remove();
  wanted.forEach((node, i) => { if (old.childNodes[i] !== node) old.insertBefore(node, old.childNodes[i] ?? null); });
}

let now = parse(""), shown;
async function show() {
  const path = route();
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = path.startsWith(link.hash.slice(1, 5)) ? "page" : null;
  }
  try {
    const fresh = path === "/now" ? now.cloneNode(true) : await load(path);
    if (path !== route()) return;
    if (path !== shown) main.replaceChildren();
    update(main, fresh);
    shown = path;
    main.querySelectorAll("details[open]").forEach(fill);
  } catch (error) {
    say(error.message, true);
  }
}

// A click that was meant for one question must not approve another that has just taken its place.
let questions = "", questionsSince = 0;
const settle = 400;

async function follow() {
  for (;; await pause(1000)) {
    try {
      const reply = await request("/view/now");
      if (!reply.ok) throw new Error(await reply.text());
      byId("offline").textContent = "";
      const reader = reply.body.pipeThrough(new TextDecoderStream()).getReader();
      for (let text = "", piece; !(piece = await reader.read()).done;) {
        const frames = (text + piece.value).split("\0");
        text = frames.pop();
        if (frames.length) showNow(parse(frames.pop()));
      }
    } catch (error) {
      byId("offline").textContent = error instanceof TypeError ? "agentctl ui has ended. Start it again." : error.message;
    }
  }
}

function showNow(fresh) {
  now = fresh;
  const ids = [...now.querySelectorAll(".question")].map(q => q.id);
  if (ids.join() !== questions) [questions, questionsSince] = [ids.join(), performance.now()];
  byId("waiting").textContent = ids.length || "";
  document.title = (ids.length ? `(${ids.length}) ` : "") + "agentctl";
  if (route() === "/now") show();
}

function ask(content) {
  dialog.replaceChildren(...content.childNodes);
  if (!dialog.open) dialog.showModal();
  dialog.querySelector("[autofocus]")?.focus();
}

async function post(path, passphrase = "") {
  const reply = await request("/do" + path, { method: "POST", body: new URLSearchParams({ passphrase }) });
  const text = await reply.text();
  if (reply.status === 401) {
    ask(byId("passphrase").content.cloneNode(true));
    dialog.querySelector("p").textContent = text;
    dialog.querySelector("form").onsubmit = event => {
      event.preventDefault();
      post(path, dialog.querySelector("input").value);
    };
    return;
  }
  dialog.close();
  say(text, !reply.ok);
  show();
}

async function press(button) {
  const { post: action, preview, load: more } = button.dataset;
  if ("close" in button.dataset) dialog.close();
  else if (preview) ask(await load(preview));
  else if (more) button.closest(".box").replaceWith(...(await load(more)).childNodes);
  else if (action?.startsWith("/approve") && performance.now() - questionsSince < settle) {
    say("The questions have only just changed. Read this one, then press again.", true);
  } else if (action) await post(action);
}

const reporting = work => work.catch(error => say(error.message, true));
document.addEventListener("click", event => {
  const button = event.target.closest("button");
  if (button) reporting(press(button));
});
function fill(details) {
  const path = details.dataset.load;
  if (!details.open || !path) return;
  delete details.dataset.load;
  reporting(load(path).then(content => details.append(...content.childNodes)));
}
document.addEventListener("toggle", event => fill(event.target), true);
dialog.onclose = () => dialog.replaceChildren();
onhashchange = () => { say(""); show().then(() => main.focus({ preventScroll: true })); scrollTo(0, 0); };

show();
follow();
(async () => { for (;; await pause(2000)) if (main.querySelector("[data-live]") && !document.hidden) await show(); })();
