R"css(
:root {
  --ink: #1b2430; --quiet: #566170; --line: #dde2e8; --wash: #f5f7f9; --blue: #1d5a9e; --red: #a8231c; --amber: #8a5200;
  --green: #1c6b3f; --violet: #5f3d9c;
  --mono: ui-monospace, Menlo, Consolas, "DejaVu Sans Mono", monospace;
}
* { box-sizing: border-box; }
html { scroll-padding-top: 4rem; }
body {
  margin: 0 auto; max-width: 70rem; padding: 0 2rem 4rem; color: var(--ink); background: #fff;
  font: 15px/1.5 system-ui, -apple-system, "Segoe UI", Roboto, sans-serif; overflow-wrap: anywhere;
}
h1 { font-size: 1.7rem; line-height: 1.25; margin: .1rem 0 .3rem; }
h1 .name { font-size: 1em; color: var(--blue); }
h2 { font-size: 1.3rem; margin: 2.6rem 0 .5rem; }
h3 { font-size: 1.05rem; margin: 1.7rem 0 .4rem; }
h3 > .name { font-size: 1em; }
p { margin: .3rem 0; }
a { color: var(--blue); }
small, .quiet { color: var(--quiet); font-weight: normal; font-size: .87rem; }
code, pre, .name { font-family: var(--mono); font-size: .86rem; }
.name { unicode-bidi: isolate; }
small .name, .name small, .quiet code { font-size: .8rem; }
code { background: var(--wash); padding: .05rem .3rem; border-radius: 3px; }
pre {
  background: var(--wash); margin: .3rem 0 0; padding: .45rem .7rem; border-radius: 4px; white-space: pre-wrap;
  max-height: 12rem; overflow: auto;
}
header { padding: 2rem 0 1rem; }
.product { color: var(--quiet); font-size: .8rem; letter-spacing: .04em; margin: 0; }
.shared { position: absolute; width: 0; height: 0; }
.empty { padding: .8rem 1rem; background: var(--wash); border-radius: 6px; }
#next li { margin: .8rem 0; }

nav {
  position: sticky; top: 0; z-index: 1; display: flex; flex-wrap: wrap; align-items: center; gap: .4rem 1.2rem;
  padding: .55rem 0; background: #fff; border-block: 1px solid var(--line);
}
nav a { text-decoration: none; font-weight: 600; font-size: .9rem; }
output { margin-left: auto; color: var(--quiet); font-size: .87rem; }
input { display: none; width: 17rem; padding: .35rem .6rem; font: inherit; border: 1px solid #8c97a5; border-radius: 6px; }
.scripted input { display: block; }
button { margin: .5rem 0; padding: .25rem .8rem; font: inherit; font-size: .87rem; color: var(--blue); background: #fff;
  border: 1px solid var(--line); border-radius: 6px; cursor: pointer; }

.severity, .tag, .treatment {
  display: inline-block; padding: 0 .5rem; border: 1px solid; border-radius: 4px; font-size: .78rem; font-weight: 600;
  line-height: 1.45rem; vertical-align: .05em;
}
.tag, .low, .ungranted { color: var(--quiet); border-color: #c3cad3; }
.critical { color: #fff; background: var(--red); border-color: var(--red); }
.high, .refuse { color: var(--red); background: #fcefee; }
.medium, .hide { color: var(--amber); background: #fdf5e6; }
.treatment.pseudonym { color: var(--violet); background: #f4f0fb; }
.treatment.mask { color: var(--blue); background: #edf4fb; }
.treatment.open { color: var(--green); background: #eef8f1; }
.treatment { border-color: transparent; }
.refuse::before, .bad::before { content: "✕ "; }
.hide::before { content: "■ "; }
.pseudonym::before { content: "# "; }
.mask::before { content: "◐ "; }
.treatment.open::before { content: "○ "; }
.ungranted::before { content: "– "; }
.good::before { content: "✓ "; }
.good { color: var(--green); }
.bad { color: var(--red); }

ul.list { list-style: none; margin: 0; padding: 0; }
#attention h2 { margin-top: 1.5rem; }
.attention li { display: flex; gap: .9rem; align-items: flex-start; padding: .55rem 0; border-top: 1px solid var(--line); }
.attention .severity { flex: 0 0 5rem; text-align: center; }
.attention a { font-weight: 600; color: inherit; text-decoration-color: #aab3be; text-underline-offset: 3px; }
.attention p { margin: 0; color: var(--quiet); font-size: .9rem; }
.figures { display: flex; flex-wrap: wrap; gap: .7rem; margin: 1rem 0 0; }
.figures div { flex: 1 1 auto; padding: .6rem 1rem; background: var(--wash); border-radius: 6px; }
dt { color: var(--quiet); font-size: .82rem; }
dd { margin: 0; font-size: 1.5rem; font-weight: 600; }
.entries > li { padding: .45rem 0; border-top: 1px solid var(--line); }
.entries p { margin: 0; }
.entries i { color: var(--quiet); }

table { width: 100%; border-collapse: collapse; table-layout: fixed; margin-top: .4rem; }
th, td { padding: .35rem .8rem .35rem 0; text-align: left; vertical-align: baseline; border-top: 1px solid var(--line); }
thead th { border: 0; color: var(--quiet); font-size: .8rem !important; vertical-align: bottom; overflow-wrap: normal; }
tbody th { font-weight: normal; }
.access th:first-child { width: 32%; }
.access p { display: flex; gap: .6rem; align-items: baseline; margin: .1rem 0; }
.access .treatment { flex: 0 0 7.4rem; }
.counts td, .counts th + th { width: 12%; text-align: right; font-size: .87rem; font-variant-numeric: tabular-nums; }
.counts tr > :last-child { width: 9.6rem; color: var(--quiet); padding-right: 0; }
.changes tr > :first-child { width: 9.6rem; font-size: .87rem; }
.changes thead th:nth-child(2) { width: 10%; }
.changes thead th:nth-child(3) { width: 29%; }
.changes thead th:nth-child(4) { width: 20%; }
.changes tbody th small { display: block; }

figure { margin: 0; }
.drawings { display: flex; flex-wrap: wrap; gap: .8rem; margin-top: .8rem; }
.drawings figure { flex: 1 1 auto; min-width: 45%; max-width: 100%; padding: .7rem .9rem; border: 1px solid var(--line); border-radius: 8px; }
.canvas { margin-top: .5rem; overflow-x: auto; }
.canvas svg { display: block; font-family: var(--mono); }
.edge { fill: none; stroke: #6b7684; stroke-width: 1.3; marker-end: url(#arrow); }
#arrow { fill: #6b7684; }
.dashed, .rows rect { stroke-dasharray: 4 3; }
.node rect { fill: #fcefee; stroke: var(--red); }
.node text { font-size: 12px; fill: var(--ink); }
.node .note { font-size: 10.5px; fill: var(--quiet); }
.origin rect { fill: var(--red); }
.origin text, .origin .note { fill: #fff; }
.released rect { fill: #fdf5e6; stroke: var(--amber); stroke-width: 3; }
.released .note { fill: var(--amber); font-weight: bold; }
.node.open rect, .rows rect { fill: #fff; stroke: #6b7684; }

.chart { margin: 1rem 0; }
.chart > svg { display: block; width: 100%; margin-top: .3rem; }
.chart line { stroke: var(--line); }
.chart text { font-size: 11px; fill: var(--quiet); }
.key { margin-left: 1rem; color: var(--quiet); font-size: .87rem; }
.key svg { width: .75rem; }
rect.reads { fill: var(--blue); }
rect.refused { fill: var(--red); }
rect.observed { fill: url(#hatch); stroke: var(--amber); }
#hatch { fill: var(--amber); }

.unmatched, .searching .chart, .searching .figures, .searching button { display: none !important; }
@media screen {
  .scripted:not(.searching) .list:not(.whole) > :nth-child(n+11),
  .scripted:not(.searching) .short:not(.whole) > :nth-child(n+5) { display: none; }
  .surplus { display: none !important; }
  .canvas svg { max-width: 150%; }
}
@media print {
  @page { margin: 14mm; }
  html { font-size: 12px; print-color-adjust: exact; }
  body { max-width: none; padding: 0; font-size: 11px; }
  nav, button { display: none; }
  pre { max-height: none; }
  .drawings { display: block; }
  .drawings figure { margin-bottom: .8rem; }
  .canvas svg { max-width: 100%; max-height: 230mm; }
  h2, h3, h2 + p, thead { break-after: avoid; }
  figure, tr, li, .figures { break-inside: avoid; }
}
)css"
