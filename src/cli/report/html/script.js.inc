R"js(
// Without this script the page shows everything, and the browser's own search finds it.
"use strict";
const root = document.documentElement;
const mostShown = 200;
root.classList.add("scripted");

function offerTheRest(list) {
  if (list.children.length <= (list.matches(".short") ? 4 : 10)) return;
  const button = document.createElement("button");
  const all = `Show all ${list.children.length.toLocaleString("en")}`;
  button.textContent = all;
  button.addEventListener("click", () => { button.textContent = list.classList.toggle("whole") ? "Show fewer" : all; });
  (list.closest("table") ?? list).after(button);
}

// An item matches if it, or the heading of its group, has every word. A dot parts words too: customers.email.
function filter(list, words) {
  const heading = list.closest(".group")?.querySelector(".context")?.textContent ?? "";
  let matches = 0;
  for (const item of list.children) {
    const text = `${heading} ${item.textContent}`.toLowerCase();
    const isMatch = words.every(word => text.includes(word));
    if (isMatch) matches += 1;
    item.classList.toggle("unmatched", !isMatch);
    item.classList.toggle("surplus", words.length > 0 && matches > mostShown);
  }
  return matches;
}

function search(query, lists) {
  const words = query.toLowerCase().split(/[\s.]+/).filter(word => word);
  const counts = lists.map(list => filter(list, words));
  const matching = lists.filter((list, index) => counts[index] > 0);
  for (const part of document.querySelectorAll("section, .group")) {
    part.classList.toggle("unmatched", words.length > 0 && !matching.some(list => part.contains(list)));
  }
  root.classList.toggle("searching", words.length > 0);
  const total = counts.reduce((sum, count) => sum + count, 0).toLocaleString("en");
  const limit = counts.some(count => count > mostShown) ? `, ${mostShown} shown per list` : "";
  document.getElementById("matches").textContent = words.length > 0 ? `${total} found${limit}` : "";
}

addEventListener("DOMContentLoaded", () => {
  const lists = [...document.querySelectorAll(".list")];
  lists.forEach(offerTheRest);
  document.getElementById("search")?.addEventListener("input", event => search(event.target.value, lists));
});
addEventListener("beforeprint", () => document.querySelectorAll("details").forEach(part => { part.open = true; }));
)js"
