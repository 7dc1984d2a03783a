"use strict";
// A row is [seq, time, run, outcome, host, what, remarks]. Its text may be an
// agent's, so it reaches the page only as text nodes.
const pageSize = 100;
const byId = id => document.getElementById(id);
const rows = JSON.parse(byId("rows").textContent).reverse();
let searchable, matching = rows, first = 0;

function element(tag, className, ...children) {
  const e = document.createElement(tag);
  e.className = className;
  e.append(...children);
  return e;
}

function show() {
  const page = matching.slice(first, first + pageSize);
  byId("records").replaceChildren(...page.map(([seq, time, run, outcome, , what, why]) => {
    const badge = element("span", "", outcome);
    badge.dataset.is = outcome;
    return element("tr", "", element("td", "seq", seq), element("td", "time", time), element("td", "run", run),
      element("td", "outcome", badge), element("td", "what", what), element("td", "why", why));
  }));
  const n = number => number.toLocaleString("en");
  byId("shown").textContent = page.length ? `${n(first + 1)}–${n(first + page.length)} of ${n(matching.length)}` : "No match";
  byId("newer").disabled = first === 0;
  byId("older").disabled = first + pageSize >= matching.length;
}

function filter() {
  const words = byId("words").value.toLowerCase().split(/\s+/).filter(Boolean);
  const outcome = byId("outcome").value;
  if (words.length) searchable ??= rows.map(row => row.join(" ").toLowerCase());
  matching = rows.filter((row, i) => (!outcome || row[3] === outcome) && words.every(word => searchable[i].includes(word)));
  first = 0;
  show();
}

for (const outcome of [...new Set(rows.map(row => row[3]))].sort()) byId("outcome").add(new Option(outcome));
byId("words").oninput = byId("outcome").onchange = filter;
byId("newer").onclick = () => { first -= pageSize; show(); };
byId("older").onclick = () => { first += pageSize; show(); };
// A link can carry a filter: report.html#q=git+push&outcome=deny
const link = new URLSearchParams(location.hash.slice(1));
byId("words").value = link.get("q") ?? "";
byId("outcome").value = link.get("outcome") ?? "";
filter();
